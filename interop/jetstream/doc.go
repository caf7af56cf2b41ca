// Package jetstream has no code. Its tests run contrib/natsjs against
// nats-server, which they start in their own process.
package jetstream
