#!/bin/sh
# HumanEvalPack calls js-md5, which Debian lacks. blueimp-md5 gives the same md5(text).
echo 'module.exports = require("blueimp-md5");' >/usr/share/nodejs/js-md5.js
node -e 'require("js-md5")("")'
