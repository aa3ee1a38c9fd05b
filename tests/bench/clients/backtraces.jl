# Takes Julia's own backtraces, which pass through code that it has just compiled.
@noinline function descend(depth, count)
    depth > 0 && return Base.inferencebarrier(descend(depth - 1, count))
    frames = length(backtrace())
    seconds = @elapsed for _ in 1:count
        backtrace()
    end
    return frames, seconds / count
end

println(join(descend(20, 1000), " "))
