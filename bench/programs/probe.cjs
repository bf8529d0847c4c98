// Preloaded in each measured process. It reports the peak memory, and keeps the process on loopback.
'use strict';

const { existsSync, readFileSync, writeFileSync } = require('node:fs');
const { Socket } = require('node:net');

// promptfoo reports that its telemetry is off, which is still a request to an outside host.
const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const { host = '127.0.0.1' } = args.flat()[0];
  if (host === '127.0.0.1') return connect.apply(this, args);
  process.nextTick(() => this.destroy(new Error(`the benchmark does not connect to ${host}`)));
  return this;
};

if (require('node:worker_threads').isMainThread) {
  process.on('exit', () => {
    // On Linux `maxRSS` starts from the parent's size.
    const status = existsSync('/proc/self/status') ? readFileSync('/proc/self/status', 'utf8') : '';
    const kilobytes = /VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS;
    writeFileSync(process.env.BENCH_PEAK_FILE, String(kilobytes));
  });
}
