package rpcvet

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// This file finds uses of grpc-go's contexts that do nothing with rpcgen's own stubs.

const (
	grpcPath     = "google.golang.org/grpc"
	metadataPath = grpcPath + "/metadata"
	middleware   = "github.com/grpc-ecosystem/go-grpc-middleware"
)

// A serverValue is something that a gRPC server puts in a handler's context.
type serverValue struct {
	// supplier puts it in a context.
	supplier string
	// users maps what needs it to rpcgen's equivalent.
	users map[string]string
	// without says what the users do when it is missing.
	without string
}

var serverValues = []serverValue{
	{metadataPath + ".NewIncomingContext", byName("", map[string]string{
		"rpc.RequestMetadata": metadataPath + ".{FromIncomingContext,ValueFromIncomingContext} " +
			middleware + "/v2/metadata.{ExtractIncoming} " + middleware + "/v2/interceptors/auth.{AuthFromMD} " +
			middleware + "/util/metautils.{ExtractIncoming} " + middleware + "/auth.{AuthFromMD}",
	}), "finds no metadata"},
	{grpcPath + "/peer.NewContext", byName(grpcPath, map[string]string{"rpc.Caller": "/peer.{FromContext}"}), "finds no peer"},
	{grpcPath + ".NewContextWithServerTransportStream", byName(grpcPath, map[string]string{
		"rpc.AddResponseMetadata":                                ".{SetTrailer}",
		"rpc.AddResponseMetadata, then rpc.SendResponseMetadata": ".{SetHeader,SendHeader}",
		"the rpc.CallInfo of an interceptor":                     ".{Method,ServerTransportStreamFromContext}",
		"rpc.Compress at the caller":                             ".{SetSendCompressor,ClientSupportedCompressors}",
	}), "finds no gRPC call"},
}

var (
	addsOutgoing  = names(metadataPath, ".{AppendToOutgoingContext,NewOutgoingContext}")
	readsOutgoing = metadataPath + ".FromOutgoingContext"
	// sendsNoMetadata matches the standard library's takers of a context, and the runtime's that pass it to no other code.
	sendsNoMetadata = regexp.MustCompile(`^((context|database/sql|net|net/http|os/exec)\.|` + rpcPath + `\.|` + loopPath + `\.(Sleep|Future\.))`)
)

// nodeInterceptors has the check for the function that each of these options is given.
var nodeInterceptors = map[string]func(*program, call) []finding{
	rpcPath + ".InterceptIncoming": (*program).incomingLeftovers,
	rpcPath + ".InspectIncoming":   (*program).incomingLeftovers,
	rpcPath + ".InterceptOutgoing": (*program).interceptedLeftovers,
}

// incomingLeftovers returns the findings for what a handler or an interceptor expects of a gRPC server.
func (p *program) incomingLeftovers(handler call) (findings []finding) {
	for _, value := range serverValues {
		if !p.callsAny(maps.Keys(value.users)) || p.interceptorCalls(value.supplier) {
			continue
		}
		t := p.newTrail(value.supplier)
		t.enterWith(handler)
		for _, end := range t.ends {
			equivalent := value.users[end.name]
			ours, _, _ := strings.Cut(equivalent, ",")
			// A function that uses both is meant for both kinds of server, unless it is a handler and there is only ours.
			if equivalent == "" || end.in.calls(runtimePath+ours) && (len(end.path) > 1 || len(p.grpcServices) > 0) {
				continue
			}
			f := end.finding(fmt.Sprintf("%s %s in an rpcgen handler, unless the call came through grpcbridge.Mount: use %s", label(end.name), value.without, equivalent))
			f.pos, f.culprit = end.pos, stepID{end.in.Name, end.step}
			findings = append(findings, f)
		}
	}
	return findings
}

// outgoingLeftovers returns a finding if a step adds gRPC metadata to a context that only
// rpcgen's stubs get. If f returns the context, the judgement is its callers'.
func (p *program) outgoingLeftovers(f *frame, s *step) []finding {
	if s.Result == nil || !p.callsAny(maps.Keys(addsOutgoing)) {
		return nil
	}
	adder := p.adderOf(f, s, map[*frame]bool{})
	if adder == "" || p.interceptorCalls(readsOutgoing) {
		return nil
	}
	t := p.newTrail("")
	if t.follow(f, s.Result, approach{}) || t.lost || slices.ContainsFunc(t.ends, trailEnd.maySendMetadata) {
		return nil
	}
	i := slices.IndexFunc(t.ends, func(e trailEnd) bool { return e.stub })
	if i < 0 {
		return nil
	}
	found := t.ends[i].finding(notSent(adder))
	found.starter, found.startedAt = "the context", s.Where
	return []finding{found}
}

// interceptedLeftovers returns a finding if an outgoing interceptor adds gRPC metadata to its calls.
func (p *program) interceptedLeftovers(interceptor call) []finding {
	f := p.enter(interceptor)
	step, adder := p.returnedAdder(f, map[*frame]bool{})
	if adder == "" || p.interceptorCalls(readsOutgoing) {
		return nil
	}
	found := trailEnd{name: adder, in: f.function, step: step, approach: approach{}.into(f.function)}.finding(notSent(adder))
	if found.culprit = (stepID{f.Name, step}); p.isOwn[f.function] {
		found.pos = f.Steps[step].pos
	}
	return []finding{found}
}

func notSent(adder string) string {
	return "rpcgen's stubs do not send the metadata of " + label(adder) + ": use rpc.WithMetadata"
}

func (e trailEnd) maySendMetadata() bool {
	owner, _ := cutLast(e.name)
	return !e.stub && !e.derives && !sendsNoMetadata.MatchString(e.name) && !readsContext.MatchString(e.name) && !observers.MatchString(owner)
}

// adderOf names the function of grpc-go that has put outgoing metadata in a step's result, if any has.
func (p *program) adderOf(f *frame, s *step, seen map[*frame]bool) string {
	for _, c := range p.resolve(p.eval(f, s.Target), p.evalEach(f, s.Args)) {
		if addsOutgoing[c.name] {
			return c.name
		}
		if _, adder := p.returnedAdder(p.enter(c), seen); adder != "" {
			return adder
		}
	}
	return ""
}

// returnedAdder finds a step of a helper that adds outgoing metadata to the context that the helper returns.
func (p *program) returnedAdder(helper *frame, seen map[*frame]bool) (step int, adder string) {
	// A helper that adds both kinds of metadata is meant for both kinds of client.
	if helper == nil || seen[helper] || helper.calls(rpcPath+".WithMetadata") {
		return 0, ""
	}
	seen[helper] = true
	for i := range helper.Steps {
		if s := &helper.Steps[i]; s.Result != nil && !s.Ignored {
			if adder := p.adderOf(helper, s, seen); adder != "" && p.newTrail("").follow(helper, s.Result, approach{}) {
				return i, adder
			}
		}
	}
	return 0, ""
}

// interceptorCalls reports whether any interceptor of rpcgen's gives its context to
// the named function, as one does that translates between the two kinds of metadata.
func (p *program) interceptorCalls(name string) bool {
	if known, ok := p.intercepted[name]; ok || len(p.callers[name]) == 0 {
		return known
	}
	t := p.newTrail("")
	for _, f := range p.interceptors {
		for i := range f.Params {
			t.follow(p.anyCall(f), f.ParamRoutes[i], approach{})
		}
	}
	p.intercepted[name] = slices.ContainsFunc(t.ends, func(e trailEnd) bool { return e.name == name })
	return p.intercepted[name]
}

func (p *program) callsAny(functions iter.Seq[string]) bool {
	for name := range functions {
		if len(p.callers[name]) > 0 {
			return true
		}
	}
	return false
}

func (f *function) calls(name string) bool {
	return slices.ContainsFunc(f.Steps, func(s step) bool { return f.Values[s.Target].Name == name })
}
