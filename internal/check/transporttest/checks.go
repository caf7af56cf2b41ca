package transporttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/transport"
)

var checks = []struct {
	name  string
	check func(*world) error
}{
	{"ends describe each other", connected(describeEachOther)},
	{"dialer writes first", connected(writesFirst)},
	{"acceptor writes first", reversed(writesFirst)},
	{"all lanes carry bytes both ways at once", connected(carryBothWays)},
	{"a full lane holds up its writer only", connected(fullLane)},
	{"dialer closes", connected(closes)},
	{"acceptor closes", reversed(closes)},
	{"connections are separate", separateConnections},
	{"two listeners", twoListeners},
	{"closed listener keeps what it accepted", connected(listenerKeepsAccepted)},
	{"closed listener ends what it did not accept", listenerEndsUnaccepted},
	{"address is free after Close", addressIsFreed},
	{"bad dials fail", badDials},
	{"connection outlives its dial's context", outlivesContext},
}

func describeEachOther(_ *world, dialled, accepted transport.Conn) error {
	if n := len(dialled.Lanes()); n < 1 || n > 2 || n != len(accepted.Lanes()) || dialled.KeepsAlive() != accepted.KeepsAlive() {
		return fmt.Errorf("the ends have %d and %d lanes, and KeepsAlive is %v and %v", n, len(accepted.Lanes()), dialled.KeepsAlive(), accepted.KeepsAlive())
	}
	if dialled.RemoteAddr() == "" || accepted.RemoteAddr() == "" || dialled.RemoteAddr() == accepted.RemoteAddr() {
		return fmt.Errorf("the remote addresses are %q and %q", dialled.RemoteAddr(), accepted.RemoteAddr())
	}
	if len(dialled.PeerCertificates()) == 0 || len(accepted.PeerCertificates()) == 0 {
		return errors.New("an end has no certificate of its peer")
	}
	return nil
}

// transfer moves size bytes, which depend on seed, in writes of many sizes.
func transfer(from, to transport.Conn, lane, size int, seed byte) []*task {
	source := rand.NewChaCha8([32]byte{seed})
	sent := make([]byte, size)
	_, _ = source.Read(sent)
	return []*task{
		start(fmt.Sprint("writing lane ", lane), func() error {
			random := rand.New(source)
			for rest := sent; len(rest) > 0; {
				piece := bytes.Clone(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(20)))])
				if n, err := from.Lanes()[lane].Write(piece); err != nil || n != len(piece) {
					return errors.Join(err, io.ErrShortWrite)
				}
				clear(piece) // the engine reuses its buffers
				rest = rest[len(piece):]
			}
			return nil
		}),
		start(fmt.Sprint("reading lane ", lane), func() error {
			got := make([]byte, size)
			if _, err := io.ReadFull(to.Lanes()[lane], got); err != nil {
				return err
			}
			if !bytes.Equal(got, sent) {
				return errors.New("the bytes differ")
			}
			return nil
		}),
	}
}

// writesFirst starts with the last lane, which must not wait for the first.
func writesFirst(_ *world, a, b transport.Conn) error {
	for lane := len(a.Lanes()) - 1; lane >= 0; lane-- {
		if err := join(eventually, transfer(a, b, lane, 1, byte(lane))...); err != nil {
			return err
		}
	}
	return nil
}

func carryBothWays(_ *world, a, b transport.Conn) error {
	var tasks []*task
	for lane := range a.Lanes() {
		tasks = append(tasks, transfer(a, b, lane, 1<<20, byte(lane))...)
		tasks = append(tasks, transfer(b, a, lane, 1<<20, byte(10+lane))...)
	}
	return join(eventually, tasks...)
}

// fill writes to a lane that nobody reads, and returns once the writer waits.
func fill(lane io.Writer) *task {
	const piece, limit = 64 << 10, 64 << 20
	var written atomic.Int64
	writer := start("a write to a full lane", func() error {
		for b := make([]byte, piece); written.Add(piece) < limit; {
			if _, err := lane.Write(b); err != nil {
				return nil
			}
		}
		return fmt.Errorf("%d bytes were taken with no reader", limit)
	})
	for before := int64(0); before == 0 || before != written.Load(); pause() {
		before = written.Load()
	}
	return writer
}

func fullLane(_ *world, a, b transport.Conn) error {
	last := len(a.Lanes()) - 1
	writer := fill(a.Lanes()[last])
	others := transfer(b, a, last, 1<<20, 1)
	if last > 0 {
		others = append(others, transfer(a, b, 0, 1<<20, 2)...)
	}
	if err := join(eventually, others...); err != nil {
		return err
	}
	if writer.done.Ready() {
		return errors.Join(errors.New("the writer did not wait"), join(eventually, writer))
	}
	return join(atOnce, writer, start("Close", func() error { a.Close("enough"); return nil }))
}

// readFails expects a read to fail, with the given text.
func readFails(lane io.Reader, text string) *task {
	return start("a read of a closed connection", func() error {
		if n, err := lane.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), text) {
			return fmt.Errorf("got %d bytes and error %v, want an error with %q", n, err, text) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

func closes(w *world, closer, other transport.Conn) error {
	if err := errors.Join(writesFirst(w, closer, other), writesFirst(w, other, closer)); err != nil {
		return err
	}
	const reason = "a good reason"
	carried := ""
	if w.CarriesReason {
		carried = reason
	}
	var readers []*task
	for lane := range closer.Lanes() {
		readers = append(readers, readFails(closer.Lanes()[lane], ""), readFails(other.Lanes()[lane], carried))
	}
	pause()
	closer.Close(reason + strings.Repeat(", at length", 1000))
	closer.Close("a second time")
	if err := join(atOnce, readers...); err != nil {
		return err
	}
	for lane := range closer.Lanes() {
		if err := join(atOnce, fill(closer.Lanes()[lane]), fill(other.Lanes()[lane])); err != nil {
			return err
		}
	}
	return nil
}

func separateConnections(w *world) error {
	var tasks []*task
	for i := range byte(8) {
		dialled, accepted, err := w.connect(w.listener)
		switch {
		case err != nil:
			return err
		case i%2 == 0:
			tasks = append(tasks, transfer(dialled, accepted, 0, 100<<10, i)...)
		default:
			dialled.Close("it alone")
		}
	}
	return join(eventually, tasks...)
}

func twoListeners(w *world) error {
	second, err := w.server.Listen(w.Addr)
	if err != nil {
		return err
	}
	defer second.Close()
	if clash, err := w.server.Listen(second.Addr()); err == nil {
		clash.Close()
		return fmt.Errorf("%s was listened at twice", second.Addr())
	}
	w.listener.Close()
	dialled, accepted, err := w.connect(second)
	if err != nil {
		return err
	}
	return writesFirst(w, dialled, accepted)
}

func listenerKeepsAccepted(w *world, dialled, accepted transport.Conn) error {
	waiting := start("Accept", func() error {
		if _, err := w.listener.Accept(); err == nil {
			return errors.New("a closed listener gave a connection")
		}
		return nil
	})
	pause()
	w.listener.Close()
	return errors.Join(join(atOnce, waiting), writesFirst(w, dialled, accepted), writesFirst(w, accepted, dialled))
}

func listenerEndsUnaccepted(w *world) error {
	var readers []*task
	for range 3 {
		dialled, err := w.dial(w.listener)
		if err != nil {
			return err
		}
		readers = append(readers, readFails(dialled.Lanes()[0], ""))
	}
	w.listener.Close()
	return join(atOnce, readers...)
}

func addressIsFreed(w *world) error {
	_, accepted, err := w.connect(w.listener)
	if err != nil {
		return err
	}
	accepted.Close("restarting")
	w.listener.Close()
	w.server.Close()
	if _, err := w.dial(w.listener); err == nil {
		return errors.New("a closed transport took a connection")
	}
	w.server = w.New()
	if w.listener, err = w.server.Listen(w.listener.Addr()); err != nil {
		return err
	}
	return connected(writesFirst)(w)
}

func badDials(w *world) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := w.client.Dial(ended, w.listener.Addr()); !errors.Is(err, context.Canceled) {
		return errors.Join(errors.New("a dial did not report that its context had ended"), err)
	}
	for _, addr := range []string{"", "no port"} {
		if _, err := w.client.Dial(context.Background(), addr); err == nil {
			return fmt.Errorf("%q was dialled", addr)
		}
	}
	return nil
}

func outlivesContext(w *world) error {
	ctx, cancel := context.WithCancel(context.Background())
	dialled, err := w.client.Dial(ctx, w.listener.Addr())
	cancel()
	if err != nil {
		return err
	}
	w.opened = append(w.opened, dialled)
	accepted, err := w.listener.Accept()
	if err != nil {
		return err
	}
	w.opened = append(w.opened, accepted)
	pause()
	return writesFirst(w, dialled, accepted)
}
