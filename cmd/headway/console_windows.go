package main

import "golang.org/x/sys/windows"

// enableEscapeCodes makes a console obey the codes for colour and the cursor, which it would otherwise print.
func enableEscapeCodes() {
	for _, stream := range []windows.Handle{windows.Stdout, windows.Stderr} {
		var mode uint32
		if windows.GetConsoleMode(stream, &mode) == nil { // Otherwise it is a file or a pipe.
			_ = windows.SetConsoleMode(stream, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) // Every Windows that runs Go has it.
		}
	}
}
