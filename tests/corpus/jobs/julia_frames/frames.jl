# A moving average keeps its last 100 frames, of 1 MiB each. Julia does not see the job's limit,
# and lets as much garbage again pile up before it collects.
function smooth(count)
    recent = Vector{Vector{Float64}}(undef, 100)
    for frame in 1:count
        recent[mod1(frame, 100)] = fill(Float64(frame), 2^17)
    end
    sum(first, recent)
end
println(smooth(600))
