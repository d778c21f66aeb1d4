#!/bin/sh
# For post_build_script.
headroom hook gitlab end
