# UNO for a pile that holds known classes too. Sinkhorn shares it out among all outputs, by their estimated sizes.
# A config lays these over UNO's, as `model.type` and `custom_hooks`.
generalised_hooks = [dict(type="UnevenSinkhornHook", epsilon=0.05, iterations=3, momentum=0.99, floor=0.3)]
