"""The exact filter for the ordered HMM with conjugate priors. It has no learner."""
