# UNO for a pile that holds known classes too. Sinkhorn shares it out among all outputs, and only leans to equal sizes.
# An estimate of the sizes, as in UnevenSinkhornHook, would drift until a few outputs took all.
generalised_hooks = [dict(type="SinkhornHook", epsilon=0.05, iterations=5, balance=0.6)]
