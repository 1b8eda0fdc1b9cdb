#!/bin/sh
# Deployments written for FrameworkController copy their config beside this file, then run it.
cd "$(dirname "$0")" && exec frameworkcontroller "$@"
