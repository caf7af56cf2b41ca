package browser_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpchttp"
)

var transports = map[string]rpc.NodeOption{"QUIC": rpc.OverQUIC(), "TCP": rpc.OverTCP()}

// TestVictim is the process that another test starts and kills. It prints its
// address, and makes a call if it is told where.
func TestVictim(t *testing.T) {
	keyFile := os.Getenv("VICTIM_KEY")
	if keyFile == "" {
		t.Skip("only another test runs it")
	}
	key, err := rpc.LoadKey(keyFile)
	check(t, err)
	node, err := rpc.NewNode(key, transports[os.Getenv("VICTIM_TRANSPORT")])
	check(t, err)
	check(t, node.Listen("127.0.0.1:0"))
	if addr := os.Getenv("VICTIM_CALLS"); addr != "" {
		testsvc.NewProbeAsync(node.Peer(addr)).Echo(t.Context(), nil, nil)
	}
	fmt.Println(node.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin) // which ends with the parent
}

func startVictim(t *testing.T, root *rpc.Key, name, transport, calls string) (addr string, kill func()) {
	key, err := root.Issue(name)
	check(t, err)
	keyFile := t.TempDir() + "/key"
	check(t, key.Save(keyFile))
	victim := exec.Command(os.Args[0], "-test.run=^TestVictim$")
	victim.Env = append(os.Environ(), "VICTIM_KEY="+keyFile, "VICTIM_TRANSPORT="+transport, "VICTIM_CALLS="+calls)
	_, err = victim.StdinPipe()
	check(t, err)
	out, err := victim.StdoutPipe()
	check(t, err)
	check(t, victim.Start())
	kill = func() { _, _ = victim.Process.Kill(), victim.Wait() }
	t.Cleanup(kill)
	addr, err = bufio.NewReader(out).ReadString('\n')
	check(t, err)
	return strings.TrimSpace(addr), kill
}

func TestKilledPeersAndTheHandlersThatTheyLeave(t *testing.T) {
	root, started, release := rpc.NewKey(), make(chan struct{}), make(chan struct{})
	node, err := rpc.NewNode(root)
	check(t, err)
	defer node.Close()
	letGo := sync.OnceFunc(func() { close(release) })
	defer letGo()
	testsvc.RegisterProbe(node, testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) {
		started <- struct{}{}
		<-release
		return nil, nil
	}}, rpc.Parallel)
	check(t, node.Listen("127.0.0.1:0"))
	b := open(t, serve(t, rpchttp.Debug(node))+"?refresh=1#peers")

	var kills []func()
	for transport := range transports {
		_, killCaller := startVictim(t, root, "caller", transport, node.Addr())
		<-started
		addr, killCallee := startVictim(t, root, "callee", transport, "")
		check(t, node.Peer(addr).Connect(t.Context()))
		kills = append(kills, killCaller, killCallee)
	}
	// The last to go is the least alarming: it has nothing in flight.
	idle, err := rpc.NewNode(root, rpc.OverTCP())
	check(t, err)
	defer idle.Close()
	check(t, idle.Peer(node.Addr()).Connect(t.Context()))
	b.awaitText("#peers", `( open .*){5}`)
	for _, kill := range kills {
		kill()
	}

	const ended = `ended: .+?\(\S+ ago\) (QUIC|TCP)`
	b.awaitText("#peers", `(\S+ caller accepted `+ended+` 0 1 0 0 0 ){2}(\S+ callee dialled `+ended+` 0 0 0 0 0 ){2}\S+ accepted open`)
	idle.Close()
	b.awaitText("#peers", `callee.*callee.* accepted ended: closed by the peer \S+ ago\) TCP 0 0 0 0 0$`)
	b.awaitText("#calls", `2 running, 2 of them after their callers left.*running after its caller left \(Unavailable`)
	b.awaitText("#failures", `testsvc\.Probe/Echo incoming failed Unavailable 2 `)
	b.click("#handlers summary")
	b.awaitText("#handlers", `2 testsvc\.Funcs\.Echo .*killed_test\.go:\d+ .* testsvc\.Probe/Echo left`)
	if *screenshot != "" {
		b.photograph(*screenshot)
	}

	letGo()
	b.awaitText("#calls", ` 0 running\.`)
	b.awaitText("#latency", `testsvc\.Probe/Echo incoming 2 2 `)
	b.awaitText("#peers", `(`+ended+` 0 0 0 0 0.*){5}`)
}
