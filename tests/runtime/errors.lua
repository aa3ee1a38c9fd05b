-- Errors cross the interpreter, C functions, coroutines and compiled traces.
print(pcall(error, "plain"))
print(pcall(table.sort, {3, 2, 1}, function() error("in a comparison", 0) end))
print(coroutine.resume(coroutine.create(function() error("in a coroutine", 0) end)))
print(xpcall(function() local _ = nil + 1 end, function() return "handled" end))

-- Once this function is compiled, damaged input raises an error from inside its trace.
local buffer = require("string.buffer")
local function decode(text)
    return (buffer.decode(text))
end

local good, caught = buffer.encode(1), 0
local function try_inputs()
    for _ = 1, 300 do
        pcall(decode, good)
    end
    for _ = 1, 100 do
        caught = caught + (pcall(decode, "\31") and 0 or 1)
    end
end
jit.off(try_inputs)

for _ = 1, 3 do
    try_inputs()
    assert(require("jit.util").traceinfo(1), "nothing was compiled")
    jit.flush()
end
print(("caught %d in compiled code"):format(caught))
