package sim

import (
	"fmt"
	"slices"
	"time"
)

// maxDraws bounds the search for a fault that has something to strike.
const maxDraws = 8

// An ambush is a random fault that is due, and waits for its moment. It changes
// nothing until it strikes, so a replay can leave out those that never did.
type ambush struct {
	chaos   *chaos
	cue     cue
	tactic  tactic
	awaited trigger
	stage   stage
	opens   bool // a comeback
	aim     *aim
	named   *Node // by the aim, at the last step

	patience int    // steps until it stops waiting
	moment   moment // has a node once it has come
	lag      int    // steps from then until it strikes
	ownSteps bool   // only those of the moment's node count
	timer    *task
}

func newAmbush(c *chaos, due cue) *ambush {
	t := c.tactic(due.number)
	a := &ambush{chaos: c, cue: due, tactic: t, awaited: t.trigger(c)}
	a.patience = t.patience(c, a.awaited)
	// Only the first stage waits for the servers to start talking.
	if s, opens := t.stage(); opens || s != noStage && c.moments.serversTalk {
		a.stage, a.opens, a.patience = s, opens, stagePatience*c.crowd()
	}
	if a.awaited == testsAim {
		a.aim = c.aims[t.trait("aim").below(len(c.aims))]
		// Most wait for a change, or a storm would spend itself on one state that lasts.
		if !t.opensStorm() && !t.own("change").oneIn(4) {
			a.named = a.askAim()
		}
	}
	return a
}

func (a *ambush) askAim() *Node {
	w := a.chaos.world
	w.mu.Unlock()
	defer w.mu.Lock()
	return a.aim.named(w)
}

func (a *ambush) afterStep(last *Node) {
	switch {
	case a.timer != nil:
	case a.stage != noStage:
		a.awaitStage()
	case a.awaited == anyStep || a.awaited == busiestNode:
		a.strikeSoon(last)
	case a.moment.node == nil:
		if a.patience--; a.look() {
			a.patience = 16 * a.lag // in case the node stands still
		}
		if a.moment.node != nil && a.lag == 0 || a.moment.node == nil && a.patience < 0 {
			a.strike()
		}
	default:
		a.lag -= int(bit(last == a.moment.node || !a.ownSteps))
		if a.patience--; a.lag <= 0 || a.patience < 0 {
			a.strike()
		}
	}
}

// look reports whether the moment has come.
func (a *ambush) look() bool {
	if a.aim != nil {
		before := a.named
		if a.named = a.askAim(); a.named != before || a.patience < 0 {
			a.moment = moment{trigger: testsAim, node: a.named}
		}
		return a.moment.node != nil
	}
	seen := &a.chaos.moments
	for _, m := range seen.present {
		if a.tactic.heeds(a.awaited, m, seen) {
			if a.moment = m; a.holdsAnswers() {
				return true
			}
			a.lag, a.ownSteps = a.tactic.lag(a.awaited, len(m.node.world.network.peersOf(m.node)))
			return true
		}
	}
	return false
}

func (a *ambush) holdsAnswers() bool {
	c, m := a.chaos, a.moment
	return m.method != nil && !m.node.client && a.tactic.holdsAnswers() &&
		c.unaimed&Partitions != 0 && slices.Contains(c.victims(Partitions), m.node)
}

// strikeSoon is for a fault that waits for no moment.
func (a *ambush) strikeSoon(last *Node) {
	random := a.tactic.own("soon")
	// The node that has just run is the likeliest to be in the middle of something.
	if a.awaited == anyStep && random.oneIn(2) {
		a.moment.node = last
	}
	if random.oneIn(4) {
		a.strikeAfter(spread(random, 100*time.Microsecond, time.Second))
	} else {
		a.strike()
	}
}

func (a *ambush) strikeAfter(d time.Duration) {
	w := a.chaos.world
	a.timer = w.script.after(d, plumbing, "fault", w.locked(a.strike))
}

func (a *ambush) strike() {
	c := a.chaos
	c.ambush = nil
	if a.stage != noStage && a.strikeStage() {
		return
	}
	if n := a.moment.node; a.holdsAnswers() {
		o := a.inject(cutFault(fromTheRest(n)), blow{node: n}, false, maxOutage/4)
		// The calls of one round to several peers may be a little apart.
		o.disables, o.until = true, func() bool { return c.moments.hasRole(n, a.moment.method, o.injection.at+2*maxStall) }
		return
	}
	allowed := c.unaimed
	if a.aim != nil {
		allowed = a.aim.kinds
	}
	for attempt := range maxDraws {
		kind := a.tactic.kind(allowed, a.awaited, attempt)
		b := a.blow(kind)
		if b.node == nil {
			continue
		}
		f, wide := b.draw(kind)
		if f.begin == nil {
			continue
		}
		lasts, reliefIn := a.tactic.span(kind, a.awaited, wide)
		if o := a.inject(f, b, wide, lasts); o != nil {
			o.disables = kind&(Partitions|Pauses) != 0
			if a.cue.lasts == 0 {
				o.reliefIn = reliefIn
			}
		}
		return
	}
}

// inject begins the fault, and returns its outage if it lasts.
func (a *ambush) inject(f fault, b blow, wide bool, lasts time.Duration) *outage {
	c := a.chaos
	if a.cue.lasts > 0 {
		lasts = min(time.Duration(a.cue.lasts)*time.Millisecond, maxOutage)
	}
	c.relieve()
	o := c.inject(a.cue.number, f, lasts)
	if o != nil {
		o.node = b.node
	}
	i := c.injected[len(c.injected)-1]
	i.cue, i.occasion, i.wide = a.cue, a.moment.String(), wide
	if b.byChance {
		i.byChance = slices.Index(c.world.cluster.nodes, b.node) + 1
	}
	c.pace.noteFault(i.at)
	c.moments.reign = 0
	return o
}

// blow picks the node for a kind of fault, which is nil if there is none.
func (a *ambush) blow(kind Faults) blow {
	c, m := a.chaos, a.moment
	b := blow{tactic: a.tactic, narrow: a.cue.narrow}
	if a.aim != nil {
		if m.node != nil && !m.node.immuneTo(kind) {
			b.node = m.node
		}
		return b
	}
	b.victims = c.victims(kind)
	choices := []*Node{m.node, m.peer}
	switch nodes := c.world.cluster.nodes; {
	case a.cue.victim > 0 && a.cue.victim <= len(nodes):
		choices = []*Node{nodes[a.cue.victim-1]}
	case m.node == nil && a.awaited != anyStep:
		choices = []*Node{c.moments.busiest}
	case a.awaited != anyStep && !a.tactic.hunts() && a.tactic.trait("side").oneIn(3):
		choices = []*Node{m.peer, m.node}
	}
	if at := slices.IndexFunc(choices, func(n *Node) bool { return slices.Contains(b.victims, n) }); at >= 0 {
		b.node, b.byChance = choices[at], a.awaited == anyStep
	} else {
		b.node, b.byChance = anyNode(a.tactic.own("victim"), b.victims), true
	}
	return b
}

func (m moment) String() string {
	switch m.trigger {
	case diskWrite:
		return fmt.Sprintf("as %s writes", m.node)
	case diskSync:
		return fmt.Sprintf("after %s syncs", m.node)
	case firstMessage:
		return fmt.Sprintf("after %s starts to call %s", m.node, m.method.name)
	case trafficChange:
		return fmt.Sprintf("after %s starts to send to %s", m.node, m.peer)
	case busiestNode:
		return fmt.Sprintf("after %s becomes the busiest", m.node)
	case testsAim:
		return "aimed by the test"
	}
	return ""
}
