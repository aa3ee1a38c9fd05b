-- Errors cross the interpreter, C functions, coroutines and compiled traces.
print(pcall(error, "plain"))
print(pcall(table.sort, {3, 2, 1}, function() error("in a comparison", 0) end))
print(coroutine.resume(coroutine.create(function() error("in a coroutine", 0) end)))
print(xpcall(function() local _ = nil + 1 end, function() return "handled" end))

-- Once this loop is compiled, its last input raises an error from inside the trace.
local buffer = require("string.buffer")
local function decode_all(inputs)
    local sum = 0
    for i = 1, #inputs do
        sum = sum + buffer.decode(inputs[i])
    end
    return sum
end

local inputs, caught = {}, 0
for i = 1, 200 do
    inputs[i] = buffer.encode(1)
end
inputs[#inputs + 1] = "\31"
for round = 1, 300 do
    caught = caught + (pcall(decode_all, inputs) and 0 or 1)
    if round % 100 == 0 then
        assert(require("jit.util").traceinfo(1), "nothing was compiled")
        jit.flush()
    end
end
print(("caught %d in compiled code"):format(caught))
