package events

import (
	"cmp"
	"slices"
)

// A level lists the waiting events of one priority, oldest first.
type level struct {
	priority       int
	oldest, newest Slot
}

// levels is a list in ascending order of priority. It is cut into short blocks, so that
// inserting stays cheap even if every event has a priority of its own. No block is
// empty, unless it is the only one.
type levels [][]level

const maxBlock = 512

func (ls levels) empty() bool { return len(ls) == 0 || len(ls[0]) == 0 }

func (ls levels) lowest() *level { return &ls[0][0] }

func (ls levels) highest() *level {
	block := ls[len(ls)-1]
	return &block[len(block)-1]
}

// find returns where a priority is or belongs.
func (ls levels) find(priority int) (block, i int, found bool) {
	block, _ = slices.BinarySearchFunc(ls[:len(ls)-1], priority, func(b []level, priority int) int { return cmp.Compare(b[len(b)-1].priority, priority) })
	i, found = slices.BinarySearchFunc(ls[block], priority, func(l level, priority int) int { return cmp.Compare(l.priority, priority) })
	return block, i, found
}

// at returns the level of a priority, and adds it if there is none.
func (ls *levels) at(priority int) *level {
	if len(*ls) == 0 {
		*ls = levels{nil}
	}
	b, i, found := ls.find(priority)
	switch block := (*ls)[b]; {
	case found:
	case len(block) < maxBlock:
		(*ls)[b] = slices.Insert(block, i, level{priority: priority})
	default:
		*ls = slices.Replace(*ls, b, b+1, block[:maxBlock/2], slices.Clone(block[maxBlock/2:]))
		return ls.at(priority)
	}
	return &(*ls)[b][i]
}

func (ls *levels) remove(priority int) {
	b, i, _ := ls.find(priority)
	if (*ls)[b] = slices.Delete((*ls)[b], i, i+1); len((*ls)[b]) == 0 && len(*ls) > 1 {
		*ls = slices.Delete(*ls, b, b+1)
	}
}
