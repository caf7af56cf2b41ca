package natsjs

import (
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// leastVersion is the first whose atomic batches can be told from their repeats.
	leastVersion = "2.12.1"
	// versionKey is where a stream's metadata has the version of its server.
	versionKey = "_nats.ver"
)

// checkVersion refuses an old server. It passes one whose version it cannot read.
func checkVersion(version string) error {
	if v := "v" + strings.TrimPrefix(version, "v"); semver.IsValid(v) && semver.Compare(v, "v"+leastVersion) < 0 {
		return rpc.Errorf(rpc.FailedPrecondition, "nats-server is %s, and %s or later is needed", version, leastVersion)
	}
	return nil
}

// checkSettings refuses an event stream that could lose events unseen, or not take batches.
func checkSettings(have *jetstream.StreamConfig) error {
	switch {
	case !have.AllowAtomicPublish:
		return rpc.Errorf(rpc.FailedPrecondition, "the stream %s lacks allow_atomic, which needs nats-server %s or later", have.Name, leastVersion)
	case have.Retention != jetstream.LimitsPolicy, have.MaxMsgsPerSubject > 0, have.AllowDirect, have.NoAck:
		return rpc.Errorf(rpc.FailedPrecondition, "the stream %s must keep its retention, max_msgs_per_subject, allow_direct and no_ack as they were made", have.Name)
	}
	return checkVersion(have.Metadata[versionKey])
}

// largestRecord returns how many bytes the server takes for a component's record.
func (s *store) largestRecord() int {
	size := int(s.conn.MaxPayload())
	if limit := int(s.components.CachedInfo().Config.MaxMsgSize); limit > 0 {
		return min(size, limit)
	}
	return size
}
