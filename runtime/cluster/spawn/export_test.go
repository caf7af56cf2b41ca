package spawn

import "path/filepath"

// RecordIn has the owner keep its record in a folder, as on systems other than Linux.
func (a *Application) RecordIn(folder string) { a.board = board(folder + string(filepath.Separator)) }
