package durable

import (
	"context"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An effect works out a change from what is stored now. It is called again if that turns out to have changed.
type effect func() (changes []Change, outcome stored.Entry, _ error)

// perform is the other end of an attempt. It commits an effect together with its receipt.
// Committed says whether the changes of the effect's last call were made, at the reply's version.
func (m *Member) perform(ctx context.Context, claim stored.Claim, work effect) (_ stored.Reply, committed bool, _ error) {
	if !wellFormed(claim) {
		return stored.Reply{}, false, rpc.Errorf(rpc.InvalidArgument, "the claim on %.100q is not one that a member makes", claim.Key)
	}
	for seek := claim.Retry; ; {
		if seek {
			receipt, err := m.store.get(ctx, claim.Key)
			if err != nil {
				return stored.Reply{}, false, err
			}
			// An older receipt is not this call's: the claim's own has been swept, or the store has lost it.
			if receipt.Version < claim.Version {
				return stored.Reply{Verdict: stored.Fenced}, false, nil
			} else if receipt.Version != claim.Version {
				entry, err := unmarshal(stored.EntryCodec(), receipt)
				return stored.Reply{Entry: entry, Version: receipt.Version}, false, err
			}
		}
		changes, entry, err := work()
		if err != nil {
			return stored.Reply{}, false, err
		}
		entry.Operation = claim.Operation
		// A first attempt that changes nothing can be made again, so it needs no receipt.
		receipt := Change{Key: claim.Key, If: claim.Version}
		if claim.Retry || claim.Operation != "" || slices.ContainsFunc(changes, func(c Change) bool { return c.Action != Check }) {
			receipt.Action, receipt.Value = Put, marshal(stored.EntryCodec(), entry)
		}
		all := append(make([]Change, 0, 1+len(claim.Guards)+len(changes)), receipt)
		for _, g := range claim.Guards {
			all = append(all, Change{Key: g.Key, If: g.If})
		}
		outcome, err := m.store.commit(ctx, append(all, changes...)...)
		switch {
		case err != nil:
			return stored.Reply{}, false, err
		case len(outcome.Unmet) == 0 && receipt.Action == Check:
			return stored.Reply{Entry: entry, Version: claim.Version}, true, nil
		case len(outcome.Unmet) == 0:
			return stored.Reply{Entry: entry, Version: outcome.Version}, true, nil
		}
		if seek = outcome.Unmet[0] == 0; !seek && outcome.Unmet[0] <= len(claim.Guards) {
			return stored.Reply{Verdict: stored.Fenced}, false, nil
		}
	}
}

// wellFormed keeps a caller from writing any other record, and from failing a commit that others share.
func wellFormed(c stored.Claim) bool {
	badGuard := func(g stored.Guard) bool { return len(g.Key) > record.MaxKey || g.If > Always }
	return (strings.HasPrefix(c.Key, receipts) || strings.HasPrefix(c.Key, history)) && len(c.Key) <= maxName && c.Version < Present &&
		len(c.Operation) <= maxValue && len(c.Guards) <= 2 && !slices.ContainsFunc(c.Guards, badGuard)
}
