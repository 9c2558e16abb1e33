# The same analysis on the pooled rows, with no protection.
library(survival)
people <- transform(flchain, years = futime / 365.25, raised = flc.grp >= 8)
t.test(people$age[people$raised])
prop.test(table(people$sex[people$raised] == "F"), correct = FALSE)
summary(survfit(Surv(years, death) ~ raised, people), times = c(5, 10))
summary(coxph(Surv(years, death) ~ raised + age + sex, people, robust = TRUE))
