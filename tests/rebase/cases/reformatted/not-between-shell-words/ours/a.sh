#!/bin/sh
set -e
prepare
rm -r $DIR /tmp/cache
finish
