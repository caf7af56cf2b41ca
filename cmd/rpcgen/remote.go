package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	keyVariable = "RPCGEN_KEY"
	// lookupTimeout bounds all but the call itself, unless --timeout is given.
	lookupTimeout = 10 * time.Second
)

const remoteHelp = `

ADDRESS is host:port, or identity@host:port to accept only that identity. The
node must trust the key in --key or $` + keyVariable + `, or the certificate in --cert.
A SPIFFE ID is an identity too: spiffe://example.org/store@host:port.` + grpcHelp + `

Exit codes: 2 for a wrong flag, name or JSON; 64 plus the code of an error from
the network or the node, such as 69 NotFound, 78 Unavailable and 80
Unauthenticated; 6 if only some of several addresses fail.`

// A remote is what the commands that talk to live nodes share.
type remote struct {
	key, cert, certKey, ca, serverName string
	tcp, quic, json                    bool
	timeout                            time.Duration
	metadata                           []string

	node *rpc.Node
}

// command completes cmd with the shared flags, and a run that has a node.
func (r *remote) command(cmd *cobra.Command, run func(ctx context.Context, peers []*rpc.Peer, args []string) error) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&r.key, "key", "", "the `FILE` of a cluster key or a named key (default $"+keyVariable+")")
	flags.StringVar(&r.cert, "cert", "", "the PEM `FILE` of a TLS certificate, in place of a key")
	flags.StringVar(&r.certKey, "cert-key", "", "the PEM `FILE` of its private key, if that is not in --cert")
	flags.StringVar(&r.ca, "ca", "", "the PEM `FILE` of the authorities to trust, in place of the system's")
	flags.StringVar(&r.serverName, "server-name", "", "the DNS `NAME` in the node's certificate, if that is not its host")
	flags.BoolVar(&r.tcp, "tcp", false, "connect over TCP only")
	flags.BoolVar(&r.quic, "quic", false, "connect over QUIC only")
	flags.BoolVar(&r.json, "json", false, "print JSON for scripts")
	flags.DurationVar(&r.timeout, "timeout", 0, "give up after this `DURATION` (default 10s, and for the call itself none)")
	flags.StringArrayVarP(&r.metadata, "metadata", "H", nil, "send `KEY=VALUE` with every request; may be repeated")
	cmd.Long += remoteHelp
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, peers, err := r.open(cmd, args[0])
		if err != nil {
			return err
		}
		defer r.node.Close()
		// If our reader goes away, SIGPIPE would kill the process before it could cancel its calls.
		signal.Ignore(syscall.SIGPIPE)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		context.AfterFunc(outputClosed, cancel)
		if err := run(ctx, peers, args[1:]); err != nil {
			return exitError{exitCodeOf(err), errors.New(printable(err.Error()))}
		}
		return nil
	}
	return cmd
}

// open starts the node, which the caller closes unless there is an error.
func (r *remote) open(cmd *cobra.Command, addresses string) (_ context.Context, peers []*rpc.Peer, err error) {
	ctx := cmd.Context()
	for _, pair := range r.metadata {
		i := strings.IndexAny(pair, "=:")
		if i <= 0 {
			return nil, nil, usageErrorf(cmd, "--metadata takes KEY=VALUE, not %q", pair)
		}
		value := pair[i+1:]
		if pair[i] == ':' {
			value = strings.TrimSpace(value) // as in an HTTP header
		}
		ctx = rpc.WithMetadata(ctx, pair[:i], value)
	}
	addrs := strings.FieldsFunc(addresses, func(c rune) bool { return c == ',' || c <= ' ' })
	if len(addrs) == 0 {
		return nil, nil, usageErrorf(cmd, "the address is empty")
	}
	for _, addr := range addrs {
		if _, _, err := net.SplitHostPort(addr[strings.LastIndexByte(addr, '@')+1:]); err != nil && !reflection.IsGRPC(addr) {
			return nil, nil, usageErrorf(cmd, "%q is not an address such as host:7000", addr)
		}
	}
	// The node that is called decides what is too large.
	options := []rpc.NodeOption{rpc.Logger(slog.New(slog.DiscardHandler)), rpc.NoReflection(), rpc.Limit(rpc.Limits{Message: math.MaxInt32 / 2, Metadata: limits.MaxMetadata})}
	switch {
	case r.timeout < 0:
		return nil, nil, usageErrorf(cmd, "--timeout is negative")
	case r.tcp && r.quic:
		return nil, nil, usageErrorf(cmd, "--tcp and --quic exclude each other")
	case r.tcp:
		options = append(options, rpc.OverTCP())
	case r.quic:
		options = append(options, rpc.OverQUIC())
	}
	if r.node, err = r.newNode(cmd, addrs, options); err != nil {
		return nil, nil, err
	}
	for _, addr := range addrs {
		if peer := r.node.Peer(addr); !slices.Contains(peers, peer) {
			peers = append(peers, peer)
		}
	}
	return ctx, peers, nil
}

func (r *remote) credentials(cmd *cobra.Command) (rpc.Credentials, error) {
	switch key := cmp.Or(r.key, os.Getenv(keyVariable)); {
	case r.cert != "" && r.key != "":
		return nil, usageErrorf(cmd, "--key and --cert exclude each other; the certificate's private key goes in --cert-key")
	case r.cert != "":
		return r.certificate()
	case r.certKey+r.ca+r.serverName != "":
		return nil, usageErrorf(cmd, "--cert-key, --ca and --server-name need --cert")
	case key == "":
		return nil, usageErrorf(cmd, "nodes answer only those that they trust: give --key FILE, set %s, or give --cert", keyVariable)
	case strings.Contains(key, "-----BEGIN"):
		return rpc.ParseKey([]byte(key)) // the key itself; as a path, it would be printed in the error
	default:
		return rpc.LoadKey(key)
	}
}

func (r *remote) certificate() (rpc.Credentials, error) {
	certificate, err := rpc.LoadCertificate(r.cert, cmp.Or(r.certKey, r.cert), r.ca)
	if err != nil {
		return nil, err
	}
	return certificate.WithServerName(r.serverName), nil
}

func (r *remote) lookup(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(r.timeout, lookupTimeout))
}

// inputErrorf is for a mistake that the help would not explain.
func inputErrorf(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

func exitCodeOf(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	if errors.As(err, new(reflection.NameError)) {
		return exitUsage
	}
	code := rpc.CodeOf(err)
	if code == rpc.Unknown && !errors.As(err, new(*status.Error)) {
		return exitFailed
	}
	if code > rpc.Unauthenticated {
		code = rpc.Unknown
	}
	return exitCall + int(code)
}

// summarize turns the outcomes of several calls or pings into the command's.
func summarize(errs []error, what string) error {
	failed := slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil })
	switch {
	case len(failed) == 0:
		return nil
	case len(errs) == 1:
		return failed[0]
	case len(failed) < len(errs):
		return exitError{exitPartial, fmt.Errorf("%d of %d %s failed", len(failed), len(errs), what)}
	}
	return fmt.Errorf("all %d %s failed, the first with %w", len(errs), what, failed[0])
}

// complete offers the names of the node's methods, and perhaps of its services.
func (r *remote) complete(services, methods bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) != 1 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, peers, err := r.open(cmd, args[0])
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer r.node.Close()
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		found, _ := reflection.List(ctx, peers[0]) // an error would garble the shell's prompt
		for _, s := range found {
			if services {
				names = append(names, s.Name)
			}
			for _, m := range s.Methods {
				if methods {
					names = append(names, m.FullName())
				}
			}
		}
		// The names come from the node and go onto the user's command line, so allow only identifiers.
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || !schema.IsFullName(strings.Replace(name, "/", ".", 1))
		}), cobra.ShellCompDirectiveNoFileComp
	}
}
