"""The parts of the tracer, whose entry is `itoflow._trace`. Each uses only those before it.

tape          the record of operations, and refusals
surroundings  what a function can reach, and whether it changes any of that
branches      every way through a function's `if`s, merged into one record
elementwise   NumPy's ufuncs, on one value at a time
arrays        the functions of whole arrays that NumPy cannot apply to objects
symbols       the numbers and arrays that a function is called on
stand_ins     a copy of a function in which `math`, `np.zeros` and their like accept symbols
checks        the function on real numbers, against its record
recording     the calls on symbols, and which checks they get
"""
