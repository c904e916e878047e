package consume

// Intercept puts a Feed's own code around every call. The Feed must call it before it assigns anything.
func (e *Engine) Intercept(around func(Handler) Handler) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.settings.Handler = around(e.settings.Handler)
}

// OrdersKeyless reports whether records that have no key of their own may have to run in order.
func (o Ordering) OrdersKeyless(hasKeyFunction bool) bool {
	return o == ByPartition || (o == ByKey && hasKeyFunction)
}

// OrdersKeyless is that of the engine's settings.
func (e *Engine) OrdersKeyless() bool {
	return e.settings.Ordering.OrdersKeyless(e.settings.Key != nil)
}
