// Node 18 reads every .js file as CommonJS. Later releases run one that only parses as a module
// as a module, and this, loaded with --require, does the same for the main file.
"use strict";
const Module = require("module");
const compile = Module.prototype._compile;
const old = parseInt(process.versions.node) < 22;

function needsModule(source) {
  if (!/\b(import|export|await)\b/.test(source)) return false;
  try {
    require("vm").compileFunction(source.replace(/^#!/, "//"));
    return false;
  } catch (error) {
    return /import statement|token 'export'|import\.meta|await is only valid/.test(error.message);
  }
}

process.execArgv.length = 0;
Module.prototype._compile = function (source, ...rest) {
  Module.prototype._compile = compile;
  if (!old || this.id !== "." || !needsModule(source)) return compile.call(this, source, ...rest);
  const words = ["--experimental-default-type=module", ...process.argv.slice(1)];
  const child = require("child_process").spawnSync(process.execPath, words, { stdio: "inherit" });
  if (child.error) throw child.error;
  if (child.signal) process.kill(process.pid, child.signal);
  process.exit(child.status);
};
