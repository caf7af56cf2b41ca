package jetstream

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	addrVariable = "RPCGEN_TEST_WORKER"
	keyVariable  = "RPCGEN_TEST_KEY"
)

func TestMain(m *testing.M) {
	if addr := os.Getenv(addrVariable); addr != "" {
		work(addr, os.Getenv(keyVariable))
		return
	}
	m.Run()
}

// connectTo reaches JetStream, or with a key the embedded dispatcher.
func connectTo(ctx context.Context, addr, keyFile string) (_ *pubsub.Client, stop func()) {
	if keyFile == "" {
		c := must(natsjs.Connect(ctx, natsjs.Config{URL: addr}, ""))
		return c, func() { _ = c.Close(ctx) }
	}
	node := must(rpc.NewNode(must(rpc.LoadKey(keyFile))))
	return must(pubsub.Connect(ctx, node, addr, "")), func() { _ = node.Close() }
}

// work is a worker's process. It prints each job, and finishes it when its parent answers.
func work(addr, keyFile string) {
	ctx, answers := context.Background(), bufio.NewScanner(os.Stdin)
	client, _ := connectTo(ctx, addr, keyFile)
	queue := must(news.Subscribe(ctx, client, jobs, shortLease))
	for {
		e := must(queue.Choose(ctx))
		if fmt.Println(e.Value); !answers.Scan() {
			return
		}
		e.Ack()
	}
}

// A start is a job that a process has begun.
type start struct {
	job     string
	process *os.Process
	answers io.Writer
}

func startWorker(ctx context.Context, t *testing.T, addr, keyFile string, starts chan<- start) {
	cmd := exec.CommandContext(ctx, must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), addrVariable+"="+addr, keyVariable+"="+keyFile), os.Stderr
	answers, lines := must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	go func() {
		for lines.Scan() {
			select {
			case starts <- start{lines.Text(), cmd.Process, answers}:
			case <-ctx.Done():
			}
		}
	}()
}

func TestKilledWorkersLoseNoEvent(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for name, serve := range map[string]func(*testing.T) (addr, keyFile string){
		"JetStream": func(t *testing.T) (string, string) { return newBroker(t).running.Load().ClientURL(), "" },
		"embedded": func(t *testing.T) (string, string) {
			key, file := rpc.NewKey(), filepath.Join(t.TempDir(), "key")
			check(t, key.Save(file))
			node := must(rpc.NewNode(key))
			t.Cleanup(func() { _ = node.Close() })
			must(pubsub.Serve(node, pubsub.Semantics{}))
			check(t, node.Listen("127.0.0.1:0"))
			return node.Addr(), file
		},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				addr, keyFile := serve(t)
				killWorkers(t, addr, keyFile)
			})
		})
	}
	all.Wait()
}

func killWorkers(t *testing.T, addr, keyFile string) {
	const events, workers, killEvery = 1000, 3, 200
	ctx, starts := within(t), make(chan start)
	client, stop := connectTo(ctx, addr, keyFile)
	defer stop()
	check(t, must(news.Subscribe(ctx, client, jobs, shortLease)).Unsubscribe(ctx))
	for _, v := range numbers(1, events) {
		check(t, news.Enqueue(ctx, client, v))
	}
	check(t, client.Flush(ctx))
	for range workers {
		startWorker(ctx, t, addr, keyFile, starts)
	}
	done := map[string]bool{}
	for begun := 1; len(done) < events; begun++ {
		select {
		case <-ctx.Done():
			t.Fatalf("%d of %d events are done", len(done), events)
		case s := <-starts:
			if begun%killEvery == 0 && begun < events {
				check(t, s.process.Kill())
				startWorker(ctx, t, addr, keyFile, starts)
				continue
			}
			done[s.job] = true
			must(fmt.Fprintln(s.answers))
		}
	}
	letters := must(news.Subscribe(ctx, client, deadLetters))
	if check(t, client.Flush(ctx)); letters.Len() > 0 {
		t.Errorf("there are %d dead letters", letters.Len())
	}
}
