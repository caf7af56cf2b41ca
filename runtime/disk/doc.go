// Package disk is a small file interface with two implementations: a directory
// of the operating system ([Dir]) and the disk of a simulated node (package
// sim). Storage code that takes an [FS] runs unchanged on both.
//
// Both make the same promises about a crash. Creating, renaming and removing a
// file or a folder are durable when they return, so there is no folder to sync. A
// file's contents are durable once [File.Sync] has succeeded; until then any part
// of a write may be lost.
//
// A process that is killed leaves its writes in the page cache, where the next one
// reads them although they are not durable. So a store that recovers should sync
// the files that it has read before it relies on them. Calling [FS.MkdirAll] on
// each of its folders does the same for their names.
//
// A write that fails may have written a part, and returns its length. On Unix and
// in a simulation, a full disk is syscall.ENOSPC and a failing one syscall.EIO.
//
// On Windows, close a file before you rename, replace or remove it. Locks work on
// Linux, macOS, Windows, illumos and the BSDs, and elsewhere fail with
// [errors.ErrUnsupported].
package disk
