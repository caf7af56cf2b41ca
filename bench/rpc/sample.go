package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// A sample is the outcome of one pair of processes. CPU time and allocations
// are for each call, both processes together.
type sample struct {
	rate          float64
	p50, p99, cpu time.Duration
	allocations   float64
}

// sample starts a server and a client, and has both measure the same stretch of time.
func (p plan) sample(ctx context.Context, j job) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, p.warmup+p.duration+30*time.Second)
	defer cancel()

	server, err := startChild(ctx, serverRole)
	if err != nil {
		return sample{}, err
	}
	defer server.kill()
	if err := errors.Join(server.tell(j), server.hear(&j.Addr)); err != nil {
		return sample{}, err
	}
	client, err := startChild(ctx, clientRole)
	if err != nil {
		return sample{}, err
	}
	defer client.kill()
	if err := errors.Join(client.tell(j), client.hear(new(string))); err != nil {
		return sample{}, err
	}

	var c, s usage
	time.Sleep(p.warmup)
	if err := errors.Join(client.tell(p.duration), server.tell(p.duration), client.hear(&c), server.hear(&s)); err != nil {
		return sample{}, err
	}
	if c.Calls == 0 {
		return sample{}, errors.New("no call finished; try a longer -d")
	}
	return sample{
		rate:        float64(c.Calls) / c.Elapsed.Seconds(),
		p50:         c.P50,
		p99:         c.P99,
		cpu:         time.Duration((c.cpuShare() + s.cpuShare()) * float64(c.Elapsed) / float64(c.Calls)),
		allocations: float64(c.Allocations+s.Allocations) / float64(c.Calls),
	}, nil
}

// A child is this program in a role, exchanging JSON over its standard input and output.
type child struct {
	role string
	cmd  *exec.Cmd
	to   *json.Encoder
	from *json.Decoder
}

func startChild(ctx context.Context, role string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stderr = os.Stderr
	to, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	from, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &child{role, cmd, json.NewEncoder(to), json.NewDecoder(from)}, cmd.Start()
}

func (c *child) tell(message any) error { return c.blame(c.to.Encode(message)) }
func (c *child) hear(message any) error { return c.blame(c.from.Decode(message)) }

func (c *child) blame(err error) error {
	if err != nil {
		return fmt.Errorf("the %s failed or ran out of time: %w", c.role, err)
	}
	return nil
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}
