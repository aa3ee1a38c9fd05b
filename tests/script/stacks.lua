-- Prints stacks, each followed by the tracebacks of the running coroutine and of its resumers.
local main = coroutine.running()

local function check(title, ...)
    print("== " .. title)
    local _, text = stack(), debug.traceback(nil, 1)
    print(text)
    for _, resumer in ipairs({...}) do print(debug.traceback(resumer)) end
end

local function recurse(depth)
    if depth > 0 then recurse(depth - 1) else check("recursion") end
end
recurse(3)

local function caller()
    call(function() check("through C") end)
end
caller()

table.sort({2, 1}, function(a, b)
    check("a library's callback")
    return a < b
end)

local function target() check("a metamethod that makes a tail call") end
local _ = setmetatable({}, {__index = function() return target() end}).missing

for _ in function() check("an iterator") end do end

local named = {["größe"] = load("(...)('names outside ASCII')", "@naïve/文件.lua")}
local holder = {["größe"] = function() named["größe"](check) end}
holder["größe"]()

xpcall(function() error("failed") end, function() check("an error handler") end)

local outer
outer = coroutine.create(function()
    local inner = coroutine.wrap(function()
        call(function() check("nested coroutines", outer, main) end)
    end)
    inner()
end)
assert(coroutine.resume(outer))

local resumed = coroutine.wrap(function()
    assert(pcall(function()
        coroutine.yield()
        check("a yield across pcall", main)
    end))
end)
resumed()
resumed()

pcall(coroutine.wrap(function() call(error, "failed") end))
check("after an error in a coroutine")
