"""Devices that pods claim through dynamic resource allocation, counted as if they were plain resources.

objects.py     the fields of slices, classes, claims and templates that are read
selectors.py   whether a device meets an expression
inventory.py   the devices of each node, and those that each pod has been given
demands.py     what a pod will take, before it has been given any
"""
