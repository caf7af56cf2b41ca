package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

// maxChanges is how many times the set changes, at most.
const maxChanges = 3

// The parameters, as indexes into a setting.
const (
	delivery = iota
	poolOrder
	poolSize
	join
	leave
	network
	counting
	start
	parameterCount
)

var parameters = [parameterCount]struct {
	name   string
	values []string
}{
	delivery:  {"delivery", []string{"kept", "best-effort"}},
	poolOrder: {"pool", []string{"fifo", "stack", "priority"}},
	poolSize:  {"room", []string{"ample", "one"}},
	join:      {"join", []string{"either", "subscribing", "publishing"}},
	leave:     {"leave", []string{"unsubscribing", "idle"}},
	network:   {"network", []string{"steady", "outage"}},
	counting:  {"counter", []string{"counts-all", "skips-old"}},
	start:     {"start", []string{"counter-first", "any-order"}},
}

// A setting has the index of a value for each parameter.
type setting [parameterCount]int

// free, in place of a value, stands for all of them.
const free = -1

func (s setting) semantics() pubsub.Semantics {
	return pubsub.Semantics{
		Delivery: []pubsub.Delivery{pubsub.UntilAcknowledged, pubsub.BestEffort}[s[delivery]],
		Join:     []pubsub.Join{pubsub.JoinByEither, pubsub.JoinBySubscribing, pubsub.JoinByPublishing}[s[join]],
		IdleTime: []time.Duration{0, 20 * time.Second}[s[leave]],
	}
}

func (s setting) pool() (order pubsub.PoolOrder, size int) {
	return []pubsub.PoolOrder{pubsub.FIFO, pubsub.Stack, pubsub.ByPriority}[s[poolOrder]], []int{maxChanges, 1}[s[poolSize]]
}

func (s setting) hasOutage() bool    { return s[network] == 1 }
func (s setting) skipsOld() bool     { return s[counting] == 1 }
func (s setting) counterFirst() bool { return s[start] == 0 }

// settingsFrom returns every combination of values, each from lowest on.
func settingsFrom(lowest int) []setting {
	all := []setting{{}}
	for p, parameter := range parameters {
		var next []setting
		for _, s := range all {
			for s[p] = lowest; s[p] < len(parameter.values); s[p]++ {
				next = append(next, s)
			}
		}
		all = next
	}
	return all
}

// covers reports whether other has every value that s does not leave free.
func (s setting) covers(other setting) bool {
	for p, value := range s {
		if value != free && value != other[p] {
			return false
		}
	}
	return true
}

func (s setting) String() string {
	var words []string
	for p, value := range s {
		if value != free {
			words = append(words, parameters[p].name+"="+parameters[p].values[value])
		}
	}
	return strings.Join(words, " ")
}

// parseSetting reads words such as "pool=stack". Other parameters have their first value.
func parseSetting(words []string) (s setting, _ error) {
	var known []string
	choices := map[string][2]int{}
	for p, parameter := range parameters {
		known = append(known, parameter.name+"="+strings.Join(parameter.values, "|"))
		for i, value := range parameter.values {
			choices[parameter.name+"="+value] = [2]int{p, i}
		}
	}
	for _, word := range words {
		choice, ok := choices[strings.ToLower(word)]
		if !ok {
			return s, fmt.Errorf("%q is none of:\n  %s", word, strings.Join(known, "\n  "))
		}
		s[choice[0]] = choice[1]
	}
	return s, nil
}
