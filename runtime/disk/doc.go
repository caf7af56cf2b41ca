// Package disk is a small file interface with two implementations: a directory
// of the operating system ([Dir]) and the disk of a simulated node (package
// sim). Storage code that takes an [FS] runs unchanged on both.
//
// Both make the same promises about a crash. Creating, renaming and removing a
// file are durable when they return. A file's contents are durable once
// [File.Sync] has succeeded; until then any part of a write may be lost.
package disk
