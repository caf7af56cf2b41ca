package rpcvet

import (
	"go/token"
	"regexp"
	"strings"
)

var (
	// observers are libraries for logging, metrics and tests, which count as printing.
	observers = regexp.MustCompile(`(?i)(^|[/-])(\w{0,4}log|logr|logrus|logger|logging|zap|testify|client_golang|statsd|metrics)(/|$)|^go\.opentelemetry\.io/`)
	// remoteStores are clients in which every function that takes a context asks a server.
	remoteStores = regexp.MustCompile(`^(github\.com/(redis/go-redis|go-redis/redis|jackc/pgx|aws/aws-sdk-go-v2/service)|go\.mongodb\.org/mongo-driver(/v2)?/mongo|go\.etcd\.io/etcd/client)(/|$)`)
)

// summarizeLibrary reduces a dependency that knows nothing of loops to its exported
// functions that block or call back. Only direct calls count, and channels only in a function that
// takes a context, since libraries use channels in many ways that never wait.
func summarizeLibrary(library *outline, known []*outline) *outline {
	summary := &outline{Path: library.Path}
	blocker := map[string]string{}
	for _, o := range known {
		for _, f := range o.Functions {
			blocker[f.Name] = f.Blocker
		}
	}
	remote := remoteStores.MatchString(library.Path)
	for changed := true; changed; {
		changed = false
		for _, f := range library.Functions {
			if blocker[f.Name] != "" {
				continue
			}
			found := firstBlocker(f, blocker)
			if remote && f.takesContext && len(f.Results) > 0 && asksServer(f.Name) {
				found = "a request to its server"
			}
			if found != "" {
				blocker[f.Name], changed = found, true
			}
		}
	}
	blocks := map[string]bool{}
	for _, f := range library.Functions {
		kept := &function{Name: f.Name, Blocker: blocker[f.Name], OnceParams: onceParams(f)}
		for _, s := range f.Steps {
			if callee := f.Values[s.Target]; s.Kind == callStep && callee.Kind == paramValue {
				kept.CallsParams = append(kept.CallsParams, callee.Index)
			}
		}
		if _, name := cutLast(f.Name); (kept.Blocker != "" || kept.CallsParams != nil || kept.OnceParams != nil) && f.Parent == "" && token.IsExported(name) {
			summary.Functions = append(summary.Functions, kept)
			blocks[name] = true
		}
	}
	for _, p := range library.Promoted {
		if _, name := cutLast(p.Method); blocks[name] {
			summary.Promoted = append(summary.Promoted, p)
		}
	}
	return summary
}

func asksServer(function string) bool {
	_, name := cutLast(function)
	return token.IsExported(name) && !strings.HasPrefix(name, "New") && !strings.HasPrefix(name, "With")
}

func firstBlocker(f *function, blocker map[string]string) string {
	for _, s := range f.Steps {
		callee := f.Values[s.Target]
		switch {
		case s.Kind == receiveStep || s.Kind == selectStep:
			if f.takesContext {
				return "a channel"
			}
		case s.Kind == goStep || s.Kind == sendStep || callee.Kind != funcValue && callee.Kind != methodValue:
		case strings.HasPrefix(callee.Name, "os.File.Write") || strings.HasPrefix(callee.Name, "iter."):
			// The file may be the console, and the sequence never waits on a loop.
		case blockers[callee.Name] != "":
			return label(callee.Name)
		case blocker[callee.Name] != "":
			return blocker[callee.Name]
		}
	}
	return ""
}
