package rpcvet

import (
	"slices"

	"golang.org/x/tools/go/ssa"
)

// earlier reports whether an instruction that always runs before this one matches.
// For a function literal, all of the enclosing function counts as before.
func earlier(than ssa.Instruction, matches func(ssa.Instruction) bool) bool {
	block := than.Block()
	if slices.ContainsFunc(block.Instrs[:slices.Index(block.Instrs, than)], matches) {
		return true
	}
	for before := block.Idom(); before != nil; before = before.Idom() {
		if slices.ContainsFunc(before.Instrs, matches) {
			return true
		}
	}
	parent := than.Parent().Parent()
	return parent != nil && slices.ContainsFunc(instructions[*ssa.MakeClosure](parent), func(closure *ssa.MakeClosure) bool {
		return closure.Fn == than.Parent() && earlier(closure, matches)
	})
}

func callsBuiltin(in ssa.Instruction, name string, channel ssa.Value) bool {
	call, ok := in.(*ssa.Call)
	if !ok {
		return false
	}
	builtin, ok := call.Call.Value.(*ssa.Builtin)
	return ok && builtin.Name() == name && subject(call.Call.Args[0]) == subject(channel)
}

// checksLength reports whether the code has compared len(channel) before it uses the channel.
func checksLength(use ssa.Instruction, channel ssa.Value) bool {
	return earlier(use, func(in ssa.Instruction) bool {
		return callsBuiltin(in, "len", channel) && slices.ContainsFunc(*in.(*ssa.Call).Referrers(), func(use ssa.Instruction) bool {
			_, compares := use.(*ssa.BinOp)
			return compares
		})
	})
}

// isReady reports whether the code before a receive has seen to it that it need not wait:
// it has closed the channel, sent on it (as to a semaphore), or found its timer fired.
func isReady(receive *ssa.UnOp) bool {
	name := subject(receive.X)
	if receive.Block().Comment == "rangechan.loop" { // it ends only with the channel
		return earlier(receive, func(in ssa.Instruction) bool { return callsBuiltin(in, "close", receive.X) })
	}
	return checksLength(receive, receive.X) || earlier(receive, func(in ssa.Instruction) bool {
		switch in := in.(type) {
		case *ssa.Send:
			return subject(in.Chan) == name
		case *ssa.Select:
			return slices.ContainsFunc(in.States, func(s *ssa.SelectState) bool { return s.Send != nil && subject(s.Chan) == name })
		case *ssa.If:
			stop, ok := in.Cond.(*ssa.Call)
			return ok && name == "time.Timer.C" && in.Block().Succs[1] == receive.Block() &&
				stop.Call.StaticCallee() != nil && functionName(stop.Call.StaticCallee()) == "time.Timer.Stop"
		}
		return callsBuiltin(in, "close", receive.X)
	})
}

// inLoop reports whether an instruction can run again after itself.
func inLoop(start ssa.Instruction) (again bool) {
	walkAfter(start.Block(), start, func(in ssa.Instruction) bool {
		again = again || in == start
		return !again
	})
	return again
}

// hasRoom reports whether a send can be assumed not to block. The channel must be
// buffered, must not be a long-lived queue, and must not be a buffer of one that a for
// loop sends to. A channel of unknown origin passes here, and is judged in the callers that know it.
func hasRoom(channels []*origin, repeats bool) bool {
	return !slices.ContainsFunc(channels, func(c *origin) bool {
		return c.capacity == 0 || c.lasting || repeats && c.capacity == 1 && !c.inField
	})
}
