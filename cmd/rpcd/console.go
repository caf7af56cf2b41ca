package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/internal/luatext"
	"github.com/rpcgen/rpcgen/internal/textfile"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const consoleHelp = `Type Lua: an expression shows its value, and an unfinished statement goes on over
more lines. Globals stay. self(), members() and send(to, chunk, ...) reach the group.
  :members     list the members
  :on MEMBER   talk to one, by its number or name; ":on all" goes back to all
  :load FILE   run a file of this machine as one chunk
  :quit        leave, as Ctrl-D does. Ctrl-C drops what is typed or, with nothing typed, leaves.`

// memberTimeout bounds each wait for the members.
const memberTimeout = 30 * time.Second

func consoleCommand() *cobra.Command {
	var keyPath, hosts, only string
	var chunks []string
	cmd := &cobra.Command{
		Use:   "console --key FILE ADDRESS...",
		Short: "Open a Lua prompt on one member of a running group, or on all",
		Long: `Console runs Lua on the members of a group that has registered package contrib/lua
for the key's identity. It learns the members from any ADDRESS that answers. With -e
or with input from a file or pipe, it stops at the first failure, with exit code 1.

` + consoleHelp,
		Example: `  rpcd console --key ada.key 10.0.0.2:7000
  rpcd console --key ada.key --hosts hosts.txt -e 'setLimit(500)'`,
		RunE: func(cmd *cobra.Command, addrs []string) error {
			if keyPath == "" || len(addrs) == 0 && hosts == "" {
				return usageErrorf(cmd, "console needs --key, and a member's address or --hosts")
			}
			addrs, err := withHostFile(addrs, hosts)
			if err != nil {
				return err
			}
			key, err := rpc.LoadKey(keyPath)
			if err != nil {
				return err
			}
			c, err := openConsole(key, len(chunks) == 0)
			if err != nil {
				return err
			}
			defer c.close()
			ctx := cmd.Context()
			c.seeds = addrs
			if err := c.choose(ctx, only); err != nil {
				return err
			}
			if len(chunks) == 0 {
				return c.prompt(ctx)
			}
			for _, chunk := range chunks {
				if err := c.run(ctx, asChunk(luatext.Plain(chunk))); err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&keyPath, "key", "", "the `FILE` of a key that the members allow")
	flags.StringVar(&hosts, "hosts", "", "a `FILE` of addresses, one to a line")
	flags.StringVar(&only, "on", "all", "the one `MEMBER` to talk to")
	flags.StringArrayVarP(&chunks, "eval", "e", nil, "run `CHUNK` in place of the prompt; may be repeated")
	return cmd
}

// A console sends what is typed to members, and shows their answers.
type console struct {
	*screen
	node    *rpc.Node
	seeds   []string
	members []string
	shown   []string          // the members as :members last numbered them
	chosen  string            // empty for all
	names   map[string]string // of processes, by address
}

func openConsole(key *rpc.Key, prompts bool) (*console, error) {
	node, err := rpc.NewNode(key)
	if err != nil {
		return nil, err
	}
	s, err := openScreen(prompts)
	if err != nil {
		return nil, errors.Join(err, node.Close())
	}
	return &console{screen: s, node: node, names: map[string]string{}}, nil
}

// openOwnConsole opens the console of an application that this process owns.
func openOwnConsole(appKey *rpc.Key) (*console, error) {
	key, err := appKey.Issue("console")
	if err != nil {
		return nil, fmt.Errorf("--console: %w", err)
	}
	return openConsole(key, true)
}

func (c *console) close() {
	_ = c.node.Close()
	c.restore()
}

// awaitAndPrompt waits until each of the processes serves Lua and knows the rest, and then prompts.
func (c *console) awaitAndPrompt(ctx context.Context, processes []*spawn.Process) error {
	starting, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	for _, p := range processes {
		addr, err := p.Addr(starting)
		if err != nil {
			return fmt.Errorf("--console waited for %s to join: %w", p.Name(), err)
		}
		c.seeds, c.names[addr] = append(c.seeds, addr), p.Name()
	}
	for _, addr := range c.seeds {
		for {
			members, err := lua.NewInterpreterClient(c.node.Peer(addr)).Members(starting)
			if err == nil && (len(members) == 0 || len(members) >= len(processes)) {
				break
			}
			// A member can register Lua with its group only after it has joined.
			if err != nil && rpc.CodeOf(err) != rpc.Unimplemented {
				return fmt.Errorf("--console waited for %s to serve Lua to the identity \"console\": %w", c.label(addr), err)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return c.prompt(ctx)
}

// label returns what a person calls the member at addr.
func (c *console) label(addr string) string {
	addr, _, _ = strings.Cut(addr, "#")
	if name, ok := c.names[addr]; ok {
		return name
	}
	return addr
}

// refresh asks who the members are. If the nodes are in no group, the seeds are the members.
func (c *console) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	reply, err := lua.NewInterpreterBroadcast(c.node.Group(slices.Concat(c.seeds, c.members)...)).Members(ctx).First(ctx)
	if err != nil {
		return fmt.Errorf("no member serves Lua to this key: %w", err)
	}
	if c.members = reply.Value; len(c.members) == 0 {
		c.members = slices.Clone(c.seeds)
	}
	// By length first, so that worker.10 follows worker.9.
	slices.SortFunc(c.members, func(a, b string) int {
		a, b = c.label(a), c.label(b)
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	c.members = slices.Compact(c.members)
	return nil
}

func (c *console) choose(ctx context.Context, which string) error {
	// A number refers to the list as it was last shown, if it was.
	if n, err := strconv.Atoi(which); err == nil && n >= 1 && n <= len(c.shown) {
		c.chosen = c.shown[n-1]
		return nil
	}
	if err := c.refresh(ctx); err != nil {
		return err
	}
	if which == "all" {
		c.chosen = ""
		return nil
	}
	for i, addr := range c.members {
		if which == c.label(addr) || which == strconv.Itoa(i+1) {
			c.chosen = addr
			return nil
		}
	}
	return fmt.Errorf("%q is not a member: \":members\" lists them", which)
}

// prompt handles input until it ends or, unless a person is typing, until a failure.
func (c *console) prompt(ctx context.Context) error {
	if c.terminal != nil {
		fmt.Fprintln(c.out, `Lua 5.1. Type :help for help, and Ctrl-D to leave.`)
	}
	for {
		target := "all"
		if c.chosen != "" {
			target = c.label(c.chosen)
		}
		input, err := c.readInput(ctx, target)
		if errors.Is(err, io.EOF) || input == ":quit" {
			return nil
		}
		if err != nil {
			return err
		}
		if err := c.handle(ctx, input); err != nil {
			if c.terminal == nil {
				return err
			}
			if err.Error() != "" {
				fmt.Fprintln(c.errors, err)
			}
		}
	}
}

func (c *console) handle(ctx context.Context, input string) error {
	if !strings.HasPrefix(input, ":") {
		return c.run(ctx, asChunk(input))
	}
	command, argument, _ := strings.Cut(input, " ")
	switch argument = strings.TrimSpace(argument); {
	case command == ":help":
		fmt.Fprintln(c.out, consoleHelp)
	case command == ":members":
		if err := c.refresh(ctx); err != nil {
			return err
		}
		c.shown = c.members
		for i, addr := range c.members {
			fmt.Fprintf(c.out, "%3d  %s\n", i+1, c.label(addr))
		}
	case command == ":on" && argument != "":
		return c.choose(ctx, argument)
	case command == ":load" && argument != "":
		chunk, err := os.ReadFile(argument)
		if err != nil {
			return err
		}
		if err := textfile.Check(argument, chunk); err != nil {
			return err
		}
		return c.run(ctx, luatext.Plain(string(chunk)))
	default:
		return fmt.Errorf("the commands are :members, :on MEMBER, :load FILE, :help and :quit, not %q", input)
	}
	return nil
}

// run shows each chosen member's answer, and fails if any member did.
func (c *console) run(ctx context.Context, chunk string) (failure error) {
	if err := checkSyntax(chunk); err != nil {
		return err
	}
	targets := []string{c.chosen}
	if c.chosen == "" {
		if err := c.refresh(ctx); err != nil {
			return err
		}
		targets = c.members
	}
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	answers := make([]*rpc.Future[lua.Result], len(targets))
	for i, addr := range targets {
		answers[i] = lua.NewInterpreterFuture(c.node.Peer(addr)).Run(ctx, chunk)
	}
	for i, addr := range targets {
		result, err := answers[i].Await(ctx)
		if errors.Is(ctx.Err(), context.Canceled) {
			return context.Cause(ctx)
		}
		if err != nil {
			printLabelled(c.errors, c.label(addr), "error: "+err.Error())
			failure = exitError{code: exitFailed}
			continue
		}
		printLabelled(c.out, c.label(addr), result.Output+strings.Join(result.Values, ", "))
	}
	return failure
}

// printLabelled writes each line of text behind label.
func printLabelled(to io.Writer, label, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintf(to, "%s | %s\n", label, strings.TrimSuffix(line, "\n"))
	}
}
