package embedded

import (
	"maps"
	"slices"
)

const (
	jobsPerPage = 16
	// jobBytes is what a job with a past takes beyond entryBytes, and pageBytes what a page takes with its place in the map.
	jobBytes  = 80
	pageBytes = 176
)

// A jobTable finds jobs by ID. They mostly come and go in runs, so neighbours share a
// page, and only the first of them costs a look into the map.
type jobTable struct {
	pages map[uint64]*jobPage
	last  *jobPage
	count int
}

type jobPage struct {
	number uint64
	count  int
	jobs   [jobsPerPage]*job
}

func (t *jobTable) page(id uint64) *jobPage {
	if t.last == nil || t.last.number != id/jobsPerPage {
		t.last = t.pages[id/jobsPerPage]
	}
	return t.last
}

func (t *jobTable) memory() int { return t.count*jobBytes + len(t.pages)*pageBytes }

// find returns nil if there is no such job.
func (t *jobTable) find(id uint64) *job {
	if p := t.page(id); p != nil {
		return p.jobs[id%jobsPerPage]
	}
	return nil
}

// put adds a job, or replaces the one with its ID.
func (t *jobTable) put(j *job) {
	p := t.page(j.id)
	if p == nil {
		if t.pages == nil {
			t.pages = map[uint64]*jobPage{}
		}
		p = &jobPage{number: j.id / jobsPerPage}
		t.pages[p.number], t.last = p, p
	}
	if p.jobs[j.id%jobsPerPage] == nil {
		p.count, t.count = p.count+1, t.count+1
	}
	p.jobs[j.id%jobsPerPage] = j
}

// remove takes a job that is in the table.
func (t *jobTable) remove(j *job) {
	p := t.page(j.id)
	p.jobs[j.id%jobsPerPage] = nil
	if p.count, t.count = p.count-1, t.count-1; p.count == 0 {
		delete(t.pages, p.number)
		t.last = nil
	}
}

// all returns the jobs, by ID.
func (t *jobTable) all() []*job {
	all := make([]*job, 0, t.count)
	for _, number := range slices.Sorted(maps.Keys(t.pages)) {
		for _, j := range t.pages[number].jobs {
			if j != nil {
				all = append(all, j)
			}
		}
	}
	return all
}
