//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/promises"
	"github.com/rpcgen/rpcgen/internal/check/promises/child"
)

// A storm is the workload of package promises on real processes, one fault after another.
type storm struct {
	settings
	keyFile string
	ledger  *promises.Ledger
	random  *rand.Rand
	members [members]*child.Child
}

const healedCalls = 100_000

func runStorm(ctx context.Context, settings settings, keyFile string) (string, error) {
	ledger, err := mapLedger(settings.Calls)
	if err != nil {
		return "", err
	}
	s := &storm{settings: settings, keyFile: keyFile, ledger: ledger, random: rand.New(rand.NewPCG(settings.Seed, 0))}
	defer func() {
		for _, m := range s.members {
			if m != nil {
				m.Kill()
			}
		}
	}()
	for h := range host(members) {
		if err := errors.Join(h.drop("loss", "numgen random mod 100 < 5"), s.start(h)); err != nil {
			return "", err
		}
	}
	began := time.Now()
	faults, err := s.rage(ctx)
	took := time.Since(began).Round(time.Second)
	if err != nil {
		return "", fmt.Errorf("after %d calls: %w", ledger.Calls(), err)
	}
	lost, err := s.heal()
	tally, broken := ledger.Check()
	return fmt.Sprintf("%v; in %v, with %s and %d packets lost", tally, took, faults, lost), errors.Join(err, broken, tally.CheckProgress())
}

func (s *storm) start(h host) (err error) {
	s.members[h], _, err = child.Start(h.inside(), "member", memberConfig{s.settings, s.keyFile, h})
	return err
}

func (s *storm) over() bool { return s.ledger.Calls() >= s.Calls }

func (s *storm) wait(most time.Duration) {
	for end := time.Now().Add(time.Duration(s.random.Int64N(int64(most)))); time.Now().Before(end) && !s.over(); {
		time.Sleep(20 * time.Millisecond)
	}
}

// rage injects faults until all the calls have been begun, and returns how many of each kind.
func (s *storm) rage(ctx context.Context) (string, error) {
	kinds := []struct {
		name   string
		inject func(server, client host) error
		count  int
	}{
		{name: "kills of a server", inject: func(server, _ host) error { return s.kill(server) }},
		{name: "partitions", inject: func(server, client host) error { return s.cut([2]host{server, client}, [2]host{client, server}) }},
		{name: "kills of a client", inject: func(_, client host) error { return s.kill(client) }},
		{name: "one-way partitions", inject: s.cutOneWay},
		{name: "shutdowns", inject: s.shutDown},
		{name: "pauses", inject: s.pause},
	}
	for i := 0; ; i++ {
		if s.wait(3 * time.Second); s.over() {
			break
		}
		kind := &kinds[i%len(kinds)]
		kind.count++
		err := kind.inject(host(s.random.IntN(servers)), host(servers+s.random.IntN(members-servers)))
		if err := errors.Join(err, ctx.Err()); err != nil {
			return "", err
		}
	}
	var counts []string
	for _, kind := range kinds {
		counts = append(counts, fmt.Sprint(kind.count, " ", kind.name))
	}
	return strings.Join(counts, ", "), nil
}

// longestOutage is beyond the time after which a connection is given up.
const longestOutage = 14 * time.Second

func (s *storm) kill(h host) error {
	if err := s.members[h].Crash(); err != nil {
		return err
	}
	s.wait(time.Second)
	return s.start(h)
}

func (s *storm) shutDown(server, _ host) error {
	if _, err := s.members[server].Ask(shutDown); err != nil {
		return err
	}
	return s.kill(server)
}

func (s *storm) pause(server, _ host) error {
	err := s.members[server].Signal(syscall.SIGSTOP)
	s.wait(longestOutage)
	return errors.Join(err, s.members[server].Signal(syscall.SIGCONT))
}

func (s *storm) cutOneWay(from, to host) error {
	if s.random.IntN(2) == 0 {
		from, to = to, from
	}
	return s.cut([2]host{from, to})
}

// cut drops the packets from the first host of each pair to the second, for a while.
func (s *storm) cut(pairs ...[2]host) (err error) {
	for _, pair := range pairs {
		err = errors.Join(err, pair[1].drop("cuts", "ip saddr "+pair[0].ip()))
	}
	s.wait(longestOutage)
	for _, pair := range pairs {
		err = errors.Join(err, pair[1].clear("cuts"))
	}
	return err
}

// heal ends the loss of packets, and makes the calls that must all succeed.
func (s *storm) heal() (lostPackets int, err error) {
	for h := range host(members) {
		lost, errLost := h.lost()
		lostPackets, err = lostPackets+lost, errors.Join(err, errLost, h.clear("loss"))
	}
	clients := s.members[servers:]
	for _, client := range clients {
		_, errStuck := client.Answer()
		err = errors.Join(err, errStuck)
	}
	time.Sleep(longestOutage) // for the connections that are doomed to end
	for _, client := range clients {
		_, errStuck := client.Ask(strconv.Itoa(s.ledger.Calls() + healedCalls/len(clients)))
		err = errors.Join(err, errStuck)
	}
	time.Sleep(time.Second) // for the handlers of one-way calls
	for _, m := range s.members {
		_, errStuck := m.Ask(finish)
		err = errors.Join(err, errStuck)
	}
	return lostPackets, err
}
