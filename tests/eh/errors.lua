-- Errors cross the interpreter, C functions, coroutines and compiled traces.
print(pcall(error, "plain"))
print(pcall(table.sort, {3, 2, 1}, function() error("in a comparison", 0) end))
print(coroutine.resume(coroutine.create(function() error("in a coroutine", 0) end)))
print(xpcall(function() local _ = nil + 1 end, function() return "handled" end))

-- Once the loop is compiled, a damaged input raises an error from inside its trace.
local buffer = require("string.buffer")
local inputs, caught = {}, 0
for i = 1, 20000 do
    inputs[i] = i % 200 == 0 and "\31" or buffer.encode(1)
end
for _ = 1, 3 do
    jit.flush()
    for i = 1, #inputs do
        if not pcall(buffer.decode, inputs[i]) then
            caught = caught + 1
        end
    end
    assert(require("jit.util").traceinfo(1), "nothing was compiled")
end
print(("caught %d in compiled code"):format(caught))
