package series

const (
	// noiseDeviations is how many standard deviations of a random input a backlog must move by to have a trend.
	noiseDeviations = 2
	// rateDrift is the share by which even a steady input wanders. It dominates on busy topics, where chance evens out.
	rateDrift = 0.02
	// A part counts as rising unless the average part rose risingPartRatio times as much.
	// risingParts of them must, which forgives two dips.
	risingPartRatio = 10
	risingParts     = Parts - 2
	// inconclusiveNoise is the noise, as a share of the input, above which a real deficit could hide in it.
	inconclusiveNoise = 1.0 / 4
	// steadyGainShare is the least part of an acceleration that each third must add, so that one step is not taken for it.
	steadyGainShare = 1.0 / 5

	// stepDeviations is how many standard deviations two rates must differ by. It is
	// above noiseDeviations because the step is the most marked of many points.
	stepDeviations = 2.5
	// cleanSpanShare is how much of a side's span must remain for the sample next to the step, which mixes both rates, to be dropped.
	cleanSpanShare = 1.0 / 3

	// keptDurations is few, so that a new rhythm soon replaces the old.
	keptDurations = 6
	// outlierSample is the fewest durations among which one can be called an outlier.
	outlierSample = 3
)
