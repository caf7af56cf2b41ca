package events

import "testing"

// kill has an event crash its workers, who never report, until it is a dead letter.
func kill(q *Queue, alone bool) (crashes int, b Blame) {
	for ; !q.Spent(b); crashes++ {
		stage := Presumed
		if q.Care(b) == Clear {
			stage = Unchosen
		}
		b = q.Crashed(b, stage, alone && q.Care(b) == LastTry)
	}
	return crashes, b
}

func TestPoisonKillsAsManyWorkersAsItHasTries(t *testing.T) {
	for tries := 1; tries <= 10; tries++ {
		for alone, want := range map[bool]int{true: max(tries, 2), false: tries + 1} {
			if crashes, b := kill(&Queue{Tries: tries}, alone); crashes != want || int(b.Tries) != tries {
				t.Errorf("with %d tries (alone: %v), it ends as %+v after %d crashes, want %d", tries, alone, b, crashes, want)
			}
		}
	}
}

func TestAnEventThatOnlyWaitsUsesUpNoTry(t *testing.T) {
	q, b := &Queue{Tries: 4}, Blame{}
	for _, want := range []Care{Bystander, Suspect, Suspect, Suspect, Suspect} {
		b = q.Crashed(b, Unchosen, true)
		if try, redelivered := q.Label(b); try != 1 || !redelivered || q.Care(b) != want {
			t.Errorf("%+v has the care %d, want %d", b, q.Care(b), want)
		}
	}
	if b = q.Failed(b); b != (Blame{Tries: 1}) {
		t.Errorf("a refusal leaves %+v", b)
	}
}

func TestADeadLetterTakesNoBlame(t *testing.T) {
	q, b := &Queue{Dead: true}, Blame{Tries: 3}
	try, redelivered := q.Label(b)
	if q.Failed(b) != b || q.Crashed(b, Chosen, true) != b || q.Spent(b) || q.Care(b) != Clear || try != 3 || !redelivered {
		t.Error("a dead letter is treated as an event")
	}
}

func TestWhatADocketAdmits(t *testing.T) {
	// For each care: "a" if it may be taken ahead, "w" if only by a waiting worker.
	for d, want := range map[Docket]string{
		{}: "aaww", {Clear: 9}: "aaww", {Bystander: 1}: "aaw-", {Bystander: maxBystanders}: "aww-", {Suspect: 1}: "aaw-", {LastTry: 1}: "w---",
	} {
		for care := Clear; care <= LastTry; care++ {
			if d.Admits(care, false) != (want[care] == 'a') || d.Admits(care, true) != (want[care] != '-') {
				t.Errorf("%v is wrong about the care %d", d, care)
			}
		}
	}
}
