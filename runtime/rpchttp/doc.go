// Package rpchttp shows a node over plain HTTP. It is apart from package rpc so
// that programs without HTTP do not link it.
//
// # The debug page
//
// The page of [Debug] shows no arguments or results, and escapes all text. Its only
// script is the one for ?refresh=SECONDS, which keeps your place and the stacks that
// you opened, and says so if the node stops answering. It has these sections:
//
//   - Services shows where each service runs, its methods, which are withdrawn, and who
//     may call it.
//   - Peers shows each connection's identity, transport, round-trip time and queues,
//     and why a peer cannot be reached or its connection ended. On Windows, TCP has no
//     round-trip time.
//   - Calls in flight shows both directions, with the time left to each deadline. A
//     handler stays listed until it returns, even if its caller has cancelled, timed
//     out or died.
//   - Failures has a count for each method, direction and code, with the last three
//     different errors and their peers. Calls that were refused, and so did not run,
//     have rows of their own. An error's text is cut at 500 bytes, and calls to unknown
//     methods share one row.
//   - Latency shows calls, failures, p50, p99 and the longest time for each method and
//     direction. The times are at most 9% too high. Each attempt of a call to a group
//     counts, and refused calls are not timed. Timing reads the clock twice for each
//     call.
//   - Loops shows queued turns, parked fibers and lag, which is how long a new task
//     waits for its turn, sampled four times a second. A loop is stuck once one turn
//     has held it for five seconds.
//   - Fibers shows each fiber's name, stack and age, and what it waits for. Fibers that
//     are alike share a row.
//   - Parallel handlers shows the stack and age of each running handler. Those that are
//     alike share a row.
//   - Stalls shows the last eight times that a fiber held a loop for half a second,
//     with its method and stack. A turn of 425 to 500 ms may count too.
//
// An incoming call has failed if its caller got no reply in time, whatever its handler
// returns. It appears under Failures when the caller leaves, and under Latency when the
// handler returns.
//
// A peer whose connection has ended keeps its row until it connects again, whichever
// side dialled. At least 1,000 such rows are kept. For an hour they come before the
// healthy peers, except for callers that left with Shutdown.
//
// Tables stop at 200 rows, and put trouble first: dead peers, calls whose callers have
// left or whose deadlines have passed, and the fiber that has the turn. With over 5,000
// fibers and parallel handlers, the page only counts them, because reading their stacks
// pauses the program. Add ?all to see everything.
package rpchttp
