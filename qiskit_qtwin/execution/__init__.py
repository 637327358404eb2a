"""Running circuits on a backend: plans, budget, journal, jobs, measurements and their decoding.

A layer's network is transpiled once, to a ``SampledNetwork`` of ``circuit_layers`` or
``orthogonal_layers``. For a batch, that gives a ``Task``: the circuits to run, and how to read
their results. The ``Dispatcher`` prices the task, or hands it to the executor in ``jobs``.

An *ISA circuit* is one in a device's instruction set architecture, a *binding* is one set of its
parameter values, and *QPU* stands for quantum processing unit.
"""
