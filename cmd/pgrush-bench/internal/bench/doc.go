package bench

// What the figures mean, beyond the method in docs/performance.md:
//
//   - A cold archive is evicted from the page cache. A hypervisor's cache stays warm.
//   - CPU time is the client's. Peak memory is that of its largest process. Linux counts
//     the benchmark's own size into a child's peak, so "≤" marks one that may be ours.
//   - The CPU floor is the server's and pgrush's CPU time, divided by the cores. When it
//     nears the whole time, only less work can make a restore faster.
//   - The model suite takes a step to be as fast beside others as alone, and never
//     limited by disk, WAL or memory. A real server is slower.
//   - The disk suites run in this process, so they use the x/sys ring driver.
//
// Waking the WAL writer with an empty commit every 10 ms was measured with --against. At
// -j2 it was 0.99 to 1.04 times as fast, which is not worth its transaction ids and log lines.
