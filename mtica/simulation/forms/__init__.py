"""General forms of value. A family that takes one gets its demand, optimum and VCG from it."""
