-- Makes every kind of call and return, and grows stacks, until the sampler ends the process.
local function spread(...) return select("#", ...), ... end
local function tail(n) if n > 0 then return tail(n - 1) end return spread(n, 1.5, "x") end
local function deep(n) return n > 0 and 1 + deep(n - 1) or 0 end
local proxy = setmetatable({}, {__index = function(_, key) return tail(key) end})

while true do
    local worker = coroutine.wrap(function()
        pcall(function() coroutine.yield(deep(12)) error({}) end)
        return call(tail, 3)
    end)
    worker()
    worker()
    table.sort({3, 1, 2}, function(a, b) return a + proxy[2] < b end)
    load("return ...")(("text"):gsub(".", string.upper))
end
