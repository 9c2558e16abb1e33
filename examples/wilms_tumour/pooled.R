# The same analysis on the pooled rows, with no protection.
library(survival)
children <- transform(nwtco, years = edrel / 365.25, age = age / 12, advanced = stage >= 3)
aggregate(age ~ histol, children, median)
aggregate(advanced ~ histol, children, mean)
summary(survfit(Surv(years, rel) ~ histol, children), times = c(2, 5))
summary(coxph(Surv(years, rel) ~ factor(histol) + advanced + age, children, robust = TRUE))
