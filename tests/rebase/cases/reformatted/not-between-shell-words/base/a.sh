#!/bin/sh
set -e
prepare
rm -rf $DIR /tmp/cache
finish
