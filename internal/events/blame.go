package events

// This file decides, for every back end, which events a worker's crash counts against.
//
// A worker can die before it has said what it chose, so all its events come under suspicion. They
// are handed out in ever smaller company until the one that kills workers stands alone. Then the
// crashes that it was present at become its tries, and the others have used up none.

const (
	// maxBystanders is how many a worker takes ahead. An ordinary crash then costs
	// few round trips, and a second one makes few suspects.
	maxBystanders = 128
	// maxDoubts is how many crashes it takes to make a suspect.
	maxDoubts = 2
)

// A Blame is what counts against an event. It is zero until a worker may have chosen the event.
type Blame struct {
	// Tries are those that it has used up.
	Tries int32
	// Doubts are the crashes that it was present at, and that have not been counted as tries.
	Doubts uint8
	// Suspect is true if its last try has ended in a crash.
	Suspect bool
}

// A Care says how an event is handed out.
type Care uint8

const (
	// Clear events are under no suspicion.
	Clear Care = iota
	// A Bystander goes out in a small group.
	Bystander
	// A Suspect goes only to a waiting worker, which is taken to have chosen it.
	Suspect
	// LastTry is for a suspect that another crash can make a dead letter. It shares its worker with no other suspect.
	LastTry
)

// A Stage is how far a worker is known to have got with an event.
type Stage uint8

const (
	// Unchosen is the stage of an event that the worker has said nothing of, or has passed over.
	Unchosen Stage = iota
	// Presumed is where an event under suspicion starts.
	Presumed
	// Chosen is what the worker has reported.
	Chosen
)

// Care returns how the event is to be handed out.
func (q *Queue) Care(b Blame) Care {
	switch {
	case b.Doubts == 0 && !b.Suspect:
		return Clear
	case int(b.Tries)+int(b.Doubts)+1 >= q.Tries:
		return LastTry
	case b.Doubts < maxDoubts && !b.Suspect:
		return Bystander
	}
	return Suspect
}

// Spent reports whether the event is to become a dead letter.
func (q *Queue) Spent(b Blame) bool { return !q.Dead && int(b.Tries) >= q.Tries }

// Label returns the event's Try and Redelivered.
func (q *Queue) Label(b Blame) (try int32, redelivered bool) {
	if q.Dead {
		return b.Tries, true
	}
	return b.Tries + 1, b != Blame{}
}

// Failed returns the blame after a try that the worker has survived, which ends all suspicion.
func (q *Queue) Failed(b Blame) Blame {
	if q.Dead {
		return b
	}
	return Blame{Tries: b.Tries + 1}
}

// Crashed returns the blame after the event's worker has vanished. Alone says that it had no other event.
func (q *Queue) Crashed(b Blame, stage Stage, alone bool) Blame {
	switch {
	case q.Dead:
		return b
	case stage == Unchosen, stage == Presumed && q.Care(b) < Suspect:
		b.Doubts = min(b.Doubts+1, maxDoubts)
		return b
	}
	// In company it may still be innocent, so it keeps the benefit of one doubt.
	kept := min(b.Doubts, 1)
	if alone {
		kept = 0
	}
	return Blame{Tries: min(b.Tries+1+int32(b.Doubts-kept), int32(q.Tries)), Doubts: kept, Suspect: true}
}

// A Docket counts, by their care, the events that one worker has chosen or is presumed to have.
type Docket [LastTry + 1]int

// Admits reports whether the worker may be given one more event. Waiting says that it
// would choose the event at once. Otherwise it would be taking the event ahead.
func (d *Docket) Admits(care Care, waiting bool) bool {
	switch {
	case d[LastTry] > 0:
		// The next event could kill the worker before it has reported on that try.
		return waiting && care == Clear
	case care == LastTry:
		return waiting && d[Bystander]+d[Suspect] == 0
	}
	return waiting || care == Clear || care == Bystander && d[Bystander] < maxBystanders
}
