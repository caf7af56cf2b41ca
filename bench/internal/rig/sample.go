package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

var errTooShort = errors.New("no call finished; try a longer -d")

// sample starts the servers and a client, and has all measure the same stretch of time.
func (p plan) sample(ctx context.Context, j Job) (Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, p.warmup+p.duration+30*time.Second)
	defer cancel()

	var place Place
	if p.place != nil {
		place = p.place(j.Load)
	}
	j.Host = place.Host
	var children []*Child
	for i, role := range append(slices.Repeat([]string{serverRole}, j.Load.servers()), clientRole) {
		mine, wrapper := j, place.Server
		if role == clientRole {
			wrapper = place.Client
		}
		if role == serverRole && i > 0 {
			mine.Profiles = ""
		}
		child, err := Start(ctx, role, mine, wrapper...)
		if err != nil {
			return Sample{}, err
		}
		defer child.Kill()
		if err := child.Hear(&j.Addr); err != nil {
			return Sample{}, err
		}
		children, j.Addrs = append(children, child), append(j.Addrs, j.Addr)
	}

	time.Sleep(p.warmup)
	for _, child := range slices.Backward(children) {
		if err := child.tell(p.duration); err != nil {
			return Sample{}, err
		}
	}
	var (
		c                           usage // the client's, in the end
		rate, cpuShare, allocations float64
	)
	for _, child := range children {
		if err := child.Hear(&c); err != nil {
			return Sample{}, err
		}
		seconds := c.Elapsed.Seconds()
		rate += float64(c.Calls) / seconds
		cpuShare += c.CPU.Seconds() / seconds
		allocations += float64(c.Allocations) / seconds
	}
	if rate == 0 || cpuShare == 0 {
		return Sample{}, errTooShort
	}
	return Sample{
		Rate:        rate,
		P50:         c.P50,
		P99:         c.P99,
		CPU:         time.Duration(cpuShare / rate * float64(time.Second)),
		Allocations: allocations / rate,
	}, nil
}

// A Child is this program in a role, exchanging JSON over its standard input and output.
type Child struct {
	role string
	cmd  *exec.Cmd
	to   *json.Encoder
	from *json.Decoder
}

// Start gives a new child its job. The wrapper must replace itself with the child, which is killed when ctx ends.
func Start(ctx context.Context, role string, j Job, wrapper ...string) (*Child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := append(slices.Clip(wrapper), self)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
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
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &Child{role, cmd, json.NewEncoder(to), json.NewDecoder(from)}
	if err := c.tell(j); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func (c *Child) tell(message any) error { return c.blame(c.to.Encode(message)) }
func (c *Child) Hear(message any) error { return c.blame(c.from.Decode(message)) }

func (c *Child) blame(err error) error {
	if err != nil {
		return fmt.Errorf("the %s failed or ran out of time: %w", c.role, err)
	}
	return nil
}

func (c *Child) Interrupt() error { return c.cmd.Process.Signal(os.Interrupt) }

func (c *Child) Kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}
