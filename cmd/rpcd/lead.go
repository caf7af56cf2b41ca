package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// strangerTimeout bounds the wait for another program than the run's, which may never join.
	strangerTimeout = 3 * time.Second
	// viewsTimeout bounds the wait for all the members to agree, which in a partition they never do.
	viewsTimeout = 5 * time.Second
)

// lead is the console of a run. It prompts once the processes serve Lua and know the rest.
func (c *console) lead(ctx context.Context, crew *crew, processes []*spawn.Process) error {
	c.crew, c.directory.app = crew, crew.app
	if err := c.awaitProcesses(ctx, processes, memberTimeout); err != nil {
		return fmt.Errorf("--console %w", err)
	}
	return c.prompt(ctx)
}

func (c *console) awaitProcesses(ctx context.Context, processes []*spawn.Process, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, p := range processes {
		if err := c.awaitLua(ctx, p, len(processes)); err != nil {
			return err
		}
	}
	c.awaitViews(ctx, func(view []string, views int) bool { return len(view) >= views })
	return nil
}

// awaitLua waits until p serves Lua and, if it shows a group, has so many members in it.
func (c *console) awaitLua(ctx context.Context, p *spawn.Process, members int) error {
	for {
		addr, err := p.Addr(ctx)
		if err != nil {
			return fmt.Errorf("waited for %s to join: %w", p.Name(), err)
		}
		view, err := lua.NewInterpreterClient(c.node.Peer(addr)).Members(ctx)
		if err == nil && (len(view) == 0 || len(view) >= members) {
			return nil
		}
		// A member can register Lua with its group only after it has joined.
		passing := err == nil || rpc.CodeOf(err) == rpc.Unimplemented || rpc.CodeOf(err) == rpc.Unavailable && c.crew.job.Restarts > 0
		if !passing || pause(ctx) != nil {
			return fmt.Errorf("waited for %s to serve Lua to the identity \"console\" and to see the others: %w", p.Name(), cmp.Or(err, ctx.Err()))
		}
	}
}

// awaitViews gives the members that show a group some time to bring it up to date.
func (c *console) awaitViews(ctx context.Context, current func(view []string, views int) bool) {
	ctx, cancel := context.WithTimeout(ctx, viewsTimeout)
	defer cancel()
	for {
		addrs := slices.Collect(maps.Keys(c.crew.app.Names()))
		replies, _ := lua.NewInterpreterBroadcast(c.node.Group(addrs...)).Members(ctx).All(ctx)
		var views [][]string
		for _, r := range replies {
			if len(r.Value) > 0 {
				views = append(views, r.Value)
			}
		}
		if !slices.ContainsFunc(views, func(view []string) bool { return !current(view, len(views)) }) || pause(ctx) != nil {
			return
		}
	}
}

func pause(ctx context.Context) error { return loop.Sleep(ctx, 20*time.Millisecond) }

// add starts more processes, with the settings of the run.
func (c *console) add(ctx context.Context, argument string) error {
	words, err := splitWords(argument)
	if err != nil {
		return err
	}
	job, patience := c.crew.job, memberTimeout
	if len(words) > 0 {
		job.Count, err = strconv.Atoi(words[0])
	}
	if len(words) == 0 || err != nil || job.Count < 1 {
		return errors.New(":add takes a number of processes, at least 1, and then perhaps a program and its arguments")
	}
	if len(words) == 1 && job.Program == "" {
		return errors.New("this console has no program of its own: write :add N PROGRAM")
	}
	if len(words) > 1 {
		job.Program, job.Args, patience = words[1], words[2:], strangerTimeout
		if len(job.Daemons) == 0 {
			if job.Program, err = executable(ctx, job.Program); err != nil {
				return err
			}
		}
	}
	processes, err := c.crew.start(ctx, job)
	if err != nil {
		return err
	}
	for _, p := range processes {
		c.notify("added " + p.Name())
	}
	// A program need not join. If it has failed, a script must not end well before the crew has seen that.
	if exit, failed := errors.AsType[*spawn.ExitError](c.awaitProcesses(ctx, processes, patience)); failed {
		return exitError{exit.Code, "an added process failed: " + exit.Error()}
	}
	return context.Cause(ctx)
}

// stop ends a process of the run, which need not be a member.
func (c *console) stop(ctx context.Context, which string) error {
	p, stopped := c.crew.dismiss(which)
	if p == nil {
		return fmt.Errorf("%q is not a running process of this rpcd, and each stops only those that it has started", which)
	}
	if _ = p.Wait(ctx); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c.notify("stopped " + p.Name())
	c.awaitViews(ctx, func(view []string, _ int) bool {
		return !slices.ContainsFunc(view, func(addr string) bool { return unpinned(addr) == stopped })
	})
	return context.Cause(ctx)
}

var wordPart = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)'|([^\s"']+))`)

// splitWords splits at spaces outside quotes. Nothing else has a meaning.
func splitWords(text string) (words []string, err error) {
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		if !wordPart.MatchString(text) {
			return nil, fmt.Errorf("the quote in %s is not closed", text)
		}
		var word strings.Builder
		for part := wordPart.FindStringSubmatch(text); part != nil; part = wordPart.FindStringSubmatch(text) {
			word.WriteString(part[1] + part[2] + part[3])
			text = text[len(part[0]):]
		}
		words = append(words, word.String())
	}
	return words, nil
}
