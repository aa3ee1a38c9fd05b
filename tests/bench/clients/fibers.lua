-- Takes the backtraces that fiber.info gives of a fiber that is asleep.
local clock = require('clock')
local fiber = require('fiber')

local function descend(depth)
    if depth == 0 then
        fiber.sleep(math.huge)
    end
    -- A call through C, which leaves native frames.
    string.gsub('x', 'x', function() descend(depth - 1) end)
end

local sleeper = fiber.create(descend, 20)
local count = 200
local frames = #fiber.info()[sleeper:id()].backtrace
local start = clock.monotonic()
for _ = 1, count do
    fiber.info()
end
print(frames, (clock.monotonic() - start) / count)
os.exit(0)
