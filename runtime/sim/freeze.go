package sim

// A freeze says during which operations on its disk a whole process stands still.
type freeze uint8

func (freeze) covers(bool) bool { return true }
