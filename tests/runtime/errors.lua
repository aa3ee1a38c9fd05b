-- Errors cross the interpreter, C functions, coroutines and compiled traces.
print(pcall(error, "plain"))
print(pcall(table.sort, {3, 2, 1}, function() error("in a comparison", 0) end))
print(coroutine.resume(coroutine.create(function() error("in a coroutine", 0) end)))
print(xpcall(function() local _ = nil + 1 end, function() return "handled" end))

-- Once this loop is compiled, its last call asks for too long a string from inside the trace.
local function repeat_text(counts)
    local text
    for i = 1, #counts do
        text = string.rep("xx", counts[i])
    end
    return text
end

local counts, caught = {}, 0
for i = 1, 200 do
    counts[i] = 1
end
counts[#counts + 1] = 2 ^ 31 - 1
for round = 1, 300 do
    caught = caught + (pcall(repeat_text, counts) and 0 or 1)
    if round % 100 == 0 then
        jit.flush()
    end
end
print(("caught %d in %s code"):format(caught, jit.status() and "compiled" or "interpreted"))
