"""One opener for each kind of scan file. Each gives a ``Volume``, or its slices in order."""
