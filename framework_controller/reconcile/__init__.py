"""Every decision about a Framework, as a function of its inputs: no I/O, no clock and no source of chance.

    Inputs -> observe -> judge -> advance -> provide -> explain -> Plan

`pipeline.py` enters each stage once. Below the stages lies what several of them need: `admission`, `restart`, `agents`,
`elastic`, `ordering` and `prerequisites`, which with the stages are the core, and `features`, `blockers` and `model`.
docs/architecture.md explains the terms, and follows one failure through the stages.
"""
