//go:build !windows

package main

// enableEscapeCodes has nothing to do where every terminal obeys them.
func enableEscapeCodes() {}
