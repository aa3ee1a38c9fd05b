# The event log, the call ring and the sampler.
