#!/bin/sh
# The reducer keeps a program for which this exits with 1.
! treadle-compile "$1" --emit fuse -o - 2>/dev/null | grep -q treadle.tanh
